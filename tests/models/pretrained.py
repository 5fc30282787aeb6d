#!/usr/bin/env python3
"""pretrained.py WHISPER WAV2VEC2: measures word error rates with pretrained checkpoints.

Skips unless KMAT_TEST_MODELS names a directory for the checkpoints. Those that are not there are
downloaded with huggingface_hub. The speech is from Debian's pocketsphinx-testdata. If transformers
is installed, the float32 text must also equal its text, including that of a 70 s recording.
"""

import importlib.util
import os
import re
import sys
import tempfile
import wave
from pathlib import Path

SKIPPED = 77
SPEECH_DIRECTORY = Path("/usr/share/pocketsphinx/test/data")
if not os.environ.get("KMAT_TEST_MODELS") or not SPEECH_DIRECTORY.is_dir():
    sys.exit(SKIPPED)

import numpy as np  # noqa: E402
from checkpoints import transcribe_files  # noqa: E402

MAX_WORD_ERROR_RATE = 0.1
SPELLINGS = {"mr": "mister", "4": "four", "5": "five", "7": "seven", "8": "eight", "10": "ten"}


def get_checkpoint(name):
    directory = Path(os.environ["KMAT_TEST_MODELS"]) / name.split("/")[1]
    if not (directory / "model.safetensors").exists():
        from huggingface_hub import snapshot_download

        snapshot_download(
            name, local_dir=directory, allow_patterns=["*.json", "*.txt", "*.safetensors"]
        )
    return directory


def read_transcripts():
    return {
        SPEECH_DIRECTORY / Path(name).with_name(f"{stem}.wav"): text
        for name in ("librivox/transcription", "cards/cards.transcription")
        for text, stem in re.findall(
            r"<s>(.*)</s> *\((.*)\)", (SPEECH_DIRECTORY / name).read_text()
        )
    }


def split_words(text):
    return [SPELLINGS.get(word, word) for word in re.findall(r"[\w']+", text.lower())]


def count_word_errors(actual, expected):
    distances = list(range(len(expected) + 1))
    for i, word in enumerate(actual, 1):
        previous, distances = distances, [i]
        for j, other in enumerate(expected):
            distances.append(
                min(previous[j] + (word != other), previous[j + 1] + 1, distances[j] + 1)
            )
    return distances[-1]


def read_audio(path):
    with wave.open(str(path)) as file:
        return file.readframes(file.getnframes())


def transcribe_with_transformers(directory, paths):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    processor = transformers.AutoProcessor.from_pretrained(directory)
    is_whisper = isinstance(processor, transformers.WhisperProcessor)
    loader = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    model = loader.from_pretrained(directory)
    for path in paths:
        samples = np.frombuffer(read_audio(path), "<i2").astype(np.float32) / 32768
        is_long = is_whisper and len(samples) > 30 * 16000
        options = {"truncation": False, "padding": "longest"} if is_long else {}
        inputs = processor(samples, sampling_rate=16000, return_tensors="pt", **options)
        if is_whisper:
            tokens = model.generate(inputs.input_features, return_timestamps=is_long)
        else:
            tokens = model(inputs.input_values).logits.argmax(-1)
        yield processor.batch_decode(tokens, skip_special_tokens=is_whisper)[0].strip()


def check_model(program, name, long_path, transcripts):
    directory = get_checkpoint(name)
    expected = [split_words(text) for text in transcripts.values()]
    word_count = sum(map(len, expected))
    for dtype in "f32", "f16", "bf16", "int8":
        texts = transcribe_files(program, directory, transcripts, "--dtype", dtype)
        error_count = sum(map(count_word_errors, map(split_words, texts), expected))
        print(f"{name} {dtype}: {error_count} errors in {word_count} words", flush=True)
        assert error_count <= MAX_WORD_ERROR_RATE * word_count, texts
    if importlib.util.find_spec("transformers"):
        paths = [long_path, *transcripts]
        texts = transcribe_files(program, directory, paths)
        assert texts == list(transcribe_with_transformers(directory, paths)), texts
        print(f"{name} f32: the text of {len(paths)} files equals that of transformers")


def main():
    transcripts = read_transcripts()
    with tempfile.NamedTemporaryFile(suffix=".wav") as long_file:
        with wave.open(long_file.name, "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(2 * b"".join(map(read_audio, transcripts)))
        check_model(sys.argv[1], "openai/whisper-tiny", long_file.name, transcripts)
        check_model(sys.argv[2], "facebook/wav2vec2-base-960h", long_file.name, transcripts)


if __name__ == "__main__":
    main()
