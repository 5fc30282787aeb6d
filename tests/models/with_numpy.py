#!/usr/bin/env python3
"""with_numpy.py WHISPER WAV2VEC2 cpu|gpu [TEST]...: tests the programs on random checkpoints."""

import contextlib
import os
import pty
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
try:
    import checkpoints
    import numpy as np
    import reference
    from checkpoints import run_program, transcribe_files, write_json
except ImportError:
    sys.exit(SKIPPED)

WHISPER, WAV2VEC2, DEVICE, *TEST_NAMES = sys.argv[1:]
os.environ["KMAT_DEVICE"] = DEVICE

# A window is 1 s.
WHISPER_CONFIG = {
    "model_type": "whisper",
    "d_model": 48,
    "num_mel_bins": 80,
    "vocab_size": reference.FIRST_TIMESTAMP + 51,
    "max_source_positions": 50,
    "max_target_positions": 20,
    "encoder_layers": 2,
    "encoder_attention_heads": 3,
    "encoder_ffn_dim": 70,
    "decoder_layers": 3,
    "decoder_attention_heads": 2,
    "decoder_ffn_dim": 56,
}
WAV2VEC2_CONFIG = {
    "model_type": "wav2vec2",
    "conv_dim": [24, 20, 28],
    "conv_kernel": [10, 3, 2],
    "conv_stride": [5, 4, 2],
    "conv_bias": False,
    "feat_extract_norm": "group",
    "do_stable_layer_norm": False,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 4,
    "hidden_size": 40,
    "intermediate_size": 50,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "layer_norm_eps": 0.01,
    "vocab_size": 12,
    "pad_token_id": 3,
}
PIECES = ["A", "É", "|", "<pad>", "Ж", "'", "S", " .", "N", " 'S", "M", "<s>"]


class ProgramTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_recordings(self, *sample_counts):
        self.paths = [self.directory / f"{i}.wav" for i in range(len(sample_counts))]
        pairs = zip(self.paths, sample_counts, strict=True)
        return [checkpoints.write_audio(path, count, seed=count) for path, count in pairs]

    def write_model(self, model, *, is_sharded=False):
        write_json(self.directory / "config.json", model.config)
        if is_sharded:
            checkpoints.write_shards(self.directory, model.tensors)
        else:
            checkpoints.write_safetensors(self.directory / "model.safetensors", model.tensors)

    def assert_transcripts(self, expected, *arguments):
        actual = transcribe_files(self.program, self.directory, self.paths, *arguments)
        self.assertEqual(actual, expected)

    def assert_failure(self, status, message, *arguments):
        result = run_program(self.program, self.directory, *arguments, *self.paths)
        self.assertEqual((result.returncode, result.stdout), (status, ""))
        self.assertIn(message, result.stderr)

    def check_errors(self, model, expected, tensor_name, size_key):
        result = run_program(self.program, self.directory, "absent.wav", *self.paths)
        self.assertEqual((result.returncode, result.stdout), (1, f"{self.paths[0]}\t{expected}\n"))
        self.assertIn("absent.wav", result.stderr)
        self.assert_failure(2, '--dtype is "f8"', "--dtype", "f8")
        self.assert_failure(2, '--batch-size is "0"', "--batch-size", "0")

        tensor = model.tensors.pop(tensor_name)
        self.write_model(model)
        self.assert_failure(1, f"tensor {tensor_name} is missing")
        model.tensors[tensor_name] = tensor.T.copy()
        self.write_model(model)
        shapes = list(tensor.T.shape), list(tensor.shape)
        self.assert_failure(1, "tensor {} has shape {}; expected {}".format(tensor_name, *shapes))
        model.tensors[tensor_name] = tensor * np.nan
        self.write_model(model)
        self.assert_failure(1, "0.wav: the model's output is NaN")
        write_json(self.directory / "config.json", model.config | {size_key: -1})
        self.assert_failure(1, f"config.json: {size_key} is -1; expected an integer from 1")
        write_json(self.directory / "config.json", model.config | {"model_type": "bert"})
        self.assert_failure(1, 'model_type is "bert"')


class WhisperTest(ProgramTest):
    program = WHISPER

    def create_model(self, seed, *, is_multilingual=True, dtype=np.float32, **overrides):
        generation = checkpoints.make_generation_config(is_multilingual=is_multilingual)
        write_json(self.directory / "generation_config.json", generation)
        write_json(self.directory / "vocab.json", checkpoints.make_byte_vocabulary())
        tensors = checkpoints.RandomTensors(seed, dtype)
        return reference.Whisper(WHISPER_CONFIG | overrides, tensors, generation)

    def transcribe(self, model, *sample_counts, language=None):
        recordings = self.write_recordings(*sample_counts)
        return [checkpoints.decode_bytes(model.transcribe(x, language)) for x in recordings]

    def test_short_and_long_files_in_batches(self):
        model = self.create_model(5)
        expected = self.transcribe(model, 9000, 50000, 0, 16000, 16160, 37000, 300)
        self.assertEqual(len(model.events), 4, model.events)
        self.write_model(model)
        for batch_size in "1", "3", "8":
            self.assert_transcripts(expected, "--batch-size", batch_size)

    def test_given_language(self):
        model = self.create_model(2)
        texts = set()
        for code, token in checkpoints.LANGUAGES.items():
            expected = self.transcribe(model, 12000, 20000, language=token)
            self.write_model(model)
            self.assert_transcripts(expected, "--language", code.strip("<|>"))
            texts.add(tuple(expected))
        self.assertGreater(len(texts), 1)
        self.assert_failure(2, '--language is "xx"', "--language", "xx")

    def test_english_only_untied_sharded_float16_checkpoint(self):
        model = self.create_model(
            3, is_multilingual=False, dtype=np.float16, num_mel_bins=128, tie_word_embeddings=False
        )
        (self.directory / "vocab.json").unlink()
        tokenizer = {"model": {"vocab": checkpoints.make_byte_vocabulary()}}
        write_json(self.directory / "tokenizer.json", tokenizer)
        expected = self.transcribe(model, 15000, 30000)
        self.write_model(model, is_sharded=True)
        self.assert_transcripts(expected)
        self.assert_failure(2, "English-only", "--language", "de")

    def test_progress_is_shown_on_a_terminal(self):
        model = self.create_model(4)
        (expected,) = self.transcribe(model, 40000)
        self.write_model(model)
        controller, terminal = pty.openpty()
        result = run_program(WHISPER, self.directory, *self.paths, stderr=terminal)
        os.close(terminal)
        progress = b""
        with open(controller, "rb", buffering=0) as file, contextlib.suppress(OSError):
            while data := file.read(4096):
                progress += data
        self.assertEqual(result.stdout, f"{self.paths[0]}\t{expected}\n")
        self.assertRegex(progress, rb"file 1 of 1: 0%.*file 1 of 1: [1-9]\d*%.*\r\x1b\[K$")

    def test_errors(self):
        model = self.create_model(8)
        (expected,) = self.transcribe(model, 8000)
        self.write_model(model)
        self.check_errors(model, expected, "model.decoder.layers.1.fc1.weight", "d_model")


class Wav2Vec2Test(ProgramTest):
    program = WAV2VEC2

    def create_model(self, seed, weight_norm_names=("weight_g", "weight_v"), **overrides):
        write_json(self.directory / "vocab.json", {p: i for i, p in enumerate(PIECES[:-1])})
        write_json(self.directory / "added_tokens.json", {PIECES[-1]: len(PIECES) - 1})
        write_json(self.directory / "preprocessor_config.json", {"sampling_rate": 16000})
        tensors = checkpoints.RandomTensors(seed)
        return reference.Wav2Vec2(WAV2VEC2_CONFIG | overrides, tensors, weight_norm_names)

    def transcribe(self, model, *sample_counts, is_normalizing=True):
        texts = []
        for x in self.write_recordings(*sample_counts):
            tokens = []
            if len(x) >= 40:  # the receptive field of one frame
                x = reference.standardize(x, 0, 1e-7) if is_normalizing else x
                tokens = model.find_best_path(x)
            text = "".join(PIECES[token] for token in tokens)
            texts.append(text.replace("<pad>", "").replace("|", " ").strip())
        return texts

    def test_group_norm_and_post_norm_in_batches(self):
        model = self.create_model(1)
        expected = self.transcribe(model, 4000, 39, 7013, 0, 40, 2500)
        self.assertGreater(len(expected[0]), 20)
        self.write_model(model)
        for batch_size in "1", "4", "8":
            self.assert_transcripts(expected, "--batch-size", batch_size)

    def test_layer_norms_pre_norm_and_new_file_layout(self):
        model = self.create_model(
            2,
            [f"parametrizations.weight.original{i}" for i in range(2)],
            conv_bias=True,
            feat_extract_norm="layer",
            do_stable_layer_norm=True,
            num_conv_pos_embeddings=7,
        )
        (self.directory / "preprocessor_config.json").unlink()
        processor = {"feature_extractor": {"sampling_rate": 16000, "do_normalize": False}}
        write_json(self.directory / "processor_config.json", processor)
        expected = self.transcribe(model, 9000, 3000, is_normalizing=False)
        self.write_model(model, is_sharded=True)
        self.assert_transcripts(expected)

        options = {"do_lower_case": True, "clean_up_tokenization_spaces": True}
        write_json(self.directory / "tokenizer_config.json", options)
        expected = cleaned = [text.lower() for text in expected]
        for pattern in " .", " ' ", " n't", " 'm", " 's":
            cleaned = [text.replace(pattern, pattern.strip()) for text in cleaned]
        self.assertNotEqual(cleaned, expected)
        self.assert_transcripts(cleaned)

    def test_errors(self):
        model = self.create_model(3)
        (expected,) = self.transcribe(model, 2000)
        self.write_model(model)
        name = "wav2vec2.encoder.layers.1.feed_forward.output_dense.weight"
        self.check_errors(model, expected, name, "hidden_size")


if __name__ == "__main__":
    if DEVICE == "gpu" and run_program(WHISPER, os.devnull, os.devnull).returncode == 2:
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], *TEST_NAMES])
