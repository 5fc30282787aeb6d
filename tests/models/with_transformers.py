#!/usr/bin/env python3
"""with_transformers.py WHISPER WAV2VEC2 cpu|gpu: compares the programs' text with transformers'.

The checkpoints have random weights, and are saved by transformers itself.
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
try:
    import checkpoints
    import torch
    import transformers
    from checkpoints import END, NO_TIMESTAMPS, START, transcribe_files, write_json
except ImportError:
    sys.exit(SKIPPED)

WHISPER, WAV2VEC2, DEVICE = sys.argv[1:]
os.environ["KMAT_DEVICE"] = DEVICE


def save_random_model(model, directory):
    """Scales the weights so that the output depends strongly on the audio and the tokens."""
    for name, tensor in model.named_parameters():
        if "embed_" in name and "pos_conv" not in name:
            tensor.normal_(0, 2 if "positions" in name else 0.4)
        elif tensor.ndim > 1:
            tensor.normal_(0, 1.5 * tensor[0].numel() ** -0.5)
            if len(tensor) > 1:  # otherwise the mean of GELU dominates the output
                tensor -= tensor.mean(tuple(range(1, tensor.ndim)), keepdim=True)
        else:
            tensor.normal_("norm.weight" in name, 0.1)
    model.eval().save_pretrained(directory, max_shard_size="1MB")
    model.double()


def write_recordings(directory, *sample_counts):
    paths = [directory / f"{count}.wav" for count in sample_counts]
    return paths, list(map(checkpoints.write_audio, paths, sample_counts, sample_counts))


def compare_whisper(directory, mel_count, *, is_multilingual):
    tokens = {"bos_token_id": END, "pad_token_id": END}
    config = transformers.WhisperConfig(
        vocab_size=NO_TIMESTAMPS + 302,
        num_mel_bins=mel_count,
        d_model=128,
        max_source_positions=300,
        max_target_positions=30,
        tie_word_embeddings=is_multilingual,
        eos_token_id=END,
        decoder_start_token_id=START,
        begin_suppress_tokens=None,
        **tokens,
        **{
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 512}.items()
        },
    )
    model = transformers.WhisperForConditionalGeneration(config)
    generation = checkpoints.make_generation_config(is_multilingual=is_multilingual)
    model.generation_config = transformers.GenerationConfig(max_length=30, **tokens, **generation)
    save_random_model(model, directory)
    write_json(directory / "vocab.json", checkpoints.make_byte_vocabulary())
    extractor = transformers.WhisperFeatureExtractor(feature_size=mel_count, chunk_length=6)
    paths, recordings = write_recordings(directory, 50_000, 250_000, 96_000, 130_000)
    expected = []
    for samples in recordings:
        is_long = len(samples) > extractor.n_samples
        padding = "longest" if is_long else "max_length"
        inputs = extractor(samples, sampling_rate=16000, truncation=False, padding=padding)
        (output,) = model.generate(
            torch.tensor(inputs.input_features, dtype=torch.float64),
            return_timestamps=is_long,
            task="transcribe" if is_multilingual else None,
        )
        expected.append(checkpoints.decode_bytes(output.tolist()))
    return transcribe_files(WHISPER, directory, paths), expected


def compare_wav2vec2(directory, *, is_stable):
    config = transformers.Wav2Vec2Config(
        vocab_size=27,
        hidden_size=192,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=384,
        conv_dim=[64] * 7,
        num_conv_pos_embedding_groups=4,
        conv_bias=is_stable,
        do_stable_layer_norm=is_stable,
        feat_extract_norm="layer" if is_stable else "group",
    )
    model = transformers.Wav2Vec2ForCTC(config)
    save_random_model(model, directory)
    extractor = transformers.Wav2Vec2FeatureExtractor()
    extractor.save_pretrained(directory)
    write_json(directory / "vocab.json", {chr(ord("@") + i): i for i in range(27)})
    paths, recordings = write_recordings(directory, 50_000, 400, 21_234)
    expected = []
    for samples in recordings:
        inputs = extractor(samples, sampling_rate=16000, return_tensors="pt")
        (path,) = model(inputs.input_values.double()).logits.argmax(-1).tolist()
        expected.append("".join(chr(ord("@") + i) for i, _ in itertools.groupby(path) if i))
    return transcribe_files(WAV2VEC2, directory, paths), expected


def main():
    if DEVICE == "gpu" and not torch.cuda.is_available():
        sys.exit(SKIPPED)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for compare in (
        lambda directory: compare_whisper(directory, 128, is_multilingual=True),
        lambda directory: compare_whisper(directory, 80, is_multilingual=False),
        lambda directory: compare_wav2vec2(directory, is_stable=False),
        lambda directory: compare_wav2vec2(directory, is_stable=True),
    ):
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as directory:
            actual, expected = compare(Path(directory))
        assert actual == expected, f"\n{actual=}\n{expected=}"
        assert len(set("".join(expected))) > 5, expected
        print(f"{len(expected)} files and {sum(map(len, expected))} characters are equal")


if __name__ == "__main__":
    main()
