"""Small checkpoints with random weights, audio files, and a runner for the example programs."""

import json
import struct
import subprocess
import wave

import numpy as np

SAMPLE_RATE = 16000
SAFETENSORS_DTYPES = {"float32": "F32", "float16": "F16"}
# Whisper's special tokens follow one text token for each byte.
END, START, ENGLISH, GERMAN, FRENCH, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = range(256, 264)
LANGUAGES = {"<|en|>": ENGLISH, "<|de|>": GERMAN, "<|fr|>": FRENCH}


def write_json(path, value):
    path.write_text(json.dumps(value))


def write_safetensors(path, tensors):
    header, offset = {}, 0
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": SAFETENSORS_DTYPES[tensor.dtype.name],
            "shape": tensor.shape,
            "data_offsets": [offset, offset + tensor.nbytes],
        }
        offset += tensor.nbytes
    text = json.dumps(header).encode()
    data = b"".join(tensor.tobytes() for tensor in tensors.values())
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_shards(directory, tensors, shard_count=3):
    weight_map = {name: f"{i % shard_count}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(weight_map.values()):
        names = [name for name in tensors if weight_map[name] == shard]
        write_safetensors(directory / shard, {name: tensors[name] for name in names})
    write_json(directory / "model.safetensors.index.json", {"weight_map": weight_map})


def write_audio(path, sample_count, seed):
    """Writes tones that change every 50 ms, in noise, and returns the samples as stored."""
    rng = np.random.default_rng(seed)
    frequencies = np.repeat(rng.uniform(100, 6000, sample_count // 800 + 1), 800)[:sample_count]
    signal = 0.3 * np.sin(2 * np.pi * np.cumsum(frequencies) / SAMPLE_RATE)
    samples = np.round(32768 * (signal + rng.normal(0.01, 0.01, sample_count))).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, sample_count, "NONE", ""))
        file.writeframes(samples.tobytes())
    return samples / 32768


def make_byte_vocabulary():
    """Returns GPT-2's character for each byte."""
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    return {chr(256 + hidden.index(b) if b in hidden else b): b for b in range(256)}


def decode_bytes(tokens):
    text = bytes(token for token in tokens if 0 < token < END).decode(errors="replace")
    return text.translate(dict.fromkeys(b"\t\n\v\f\r", " ")).strip(" ")


def make_generation_config(*, is_multilingual):
    config = {
        "decoder_start_token_id": START,
        "eos_token_id": END,
        "no_timestamps_token_id": NO_TIMESTAMPS,
        "max_initial_timestamp_index": 10,
        "is_multilingual": is_multilingual,
        "suppress_tokens": [*range(1, 256, 3), START, TRANSLATE, TRANSCRIBE],
        "begin_suppress_tokens": [*range(0, 256, 2), END],
    }
    if is_multilingual:
        config["lang_to_id"] = LANGUAGES
        config["task_to_id"] = {"transcribe": TRANSCRIBE, "translate": TRANSLATE}
    return config


class RandomTensors(dict):
    """Creates each tensor when a reference model first asks for it."""

    def __init__(self, seed, dtype=np.float32):
        super().__init__()
        self.rng, self.dtype = np.random.default_rng(seed), dtype

    def get_tensor(self, name, shape, deviation, mean=0.0):
        if name not in self:
            values = self.rng.normal(0, deviation, shape)
            if len(shape) > 1:  # otherwise the mean of GELU dominates the next layer's output
                values -= values.mean(tuple(range(1, len(shape))), keepdims=True)
            self[name] = (mean + values).astype(self.dtype)
        assert self[name].shape == tuple(shape), name
        return self[name].astype(np.float64)


def run_program(program, directory, *arguments, **options):
    command = [program, "--model", directory, *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(command, encoding="utf-8", check=False, timeout=600, **options)


def transcribe_files(program, directory, paths, *arguments):
    result = run_program(program, directory, *arguments, *paths)
    assert (result.returncode, result.stderr) == (0, ""), result
    lines = [line.split("\t") for line in result.stdout.removesuffix("\n").split("\n")]
    assert [name for name, _ in lines] == [str(path) for path in paths], lines
    return [text for _, text in lines]
