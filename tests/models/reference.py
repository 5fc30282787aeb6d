"""Whisper and wav2vec2 in float64 NumPy, on one recording, without caches."""

import itertools
import math

import numpy as np
from checkpoints import END, NO_TIMESTAMPS, START, TRANSCRIBE

FIRST_TIMESTAMP = NO_TIMESTAMPS + 1
# A choice between closer logits could go either way in float32.
MIN_MARGIN = 2e-4


def choose_max(logits):
    second, first = np.sort(logits)[-2:]
    assert first - second > MIN_MARGIN, "the two largest logits are too close; change the seed"
    return int(logits.argmax())


def apply_gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def standardize(x, axis, epsilon=1e-5):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


def convolve(x, w, stride=1, padding=0, group_count=1):
    x = np.pad(x, ((padding, padding), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2], 0)[::stride]
    groups = zip(np.split(windows, group_count, 1), np.split(w, group_count), strict=True)
    return np.hstack([np.tensordot(inputs, taps, ((1, 2), (1, 2))) for inputs, taps in groups])


class Model:
    def __init__(self, config, tensors):
        self.config, self.tensors = config, tensors

    def get_weight(self, name, *shape):
        return self.tensors.get_tensor(name, shape, 1.5 / math.sqrt(math.prod(shape[1:])))

    def get_bias(self, name, size):
        return self.tensors.get_tensor(f"{name}.bias", [size], 0.1)

    def apply_linear(self, name, x, size, *, has_bias=True):
        y = x @ self.get_weight(f"{name}.weight", size, x.shape[1]).T
        return y + self.get_bias(name, size) if has_bias else y

    def apply_norm(self, name, x, axis=1, epsilon=1e-5):
        gain = self.tensors.get_tensor(f"{name}.weight", x.shape[1:], 0.3, mean=1)
        return standardize(x, axis, epsilon) * gain + self.get_bias(name, x.shape[1])

    def apply_attention(self, name, x, memory, head_count, *, has_key_bias=False, is_causal=False):
        width = x.shape[1]
        q = self.apply_linear(f"{name}.q_proj", x, width)
        k = self.apply_linear(f"{name}.k_proj", memory, width, has_bias=has_key_bias)
        v = self.apply_linear(f"{name}.v_proj", memory, width)
        heads = []
        for head in np.split(np.arange(width), head_count):
            weights = np.exp(q[:, head] @ k[:, head].T / math.sqrt(len(head)))
            weights = np.tril(weights) if is_causal else weights
            heads.append(weights / weights.sum(1, keepdims=True) @ v[:, head])
        return self.apply_linear(f"{name}.out_proj", np.hstack(heads), width)


def compute_log_mel(samples, bin_count, min_frame_count):
    samples = np.pad(samples, (0, max(0, 160 * min_frame_count - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 200, "reflect"), 400)
    power = abs(np.fft.rfft(frames[::160][:-1] * np.hanning(401)[:-1])) ** 2
    # Slaney's scale is linear up to 1 kHz, which is 15 mel, and then logarithmic.
    mels = np.linspace(0, 15 + 27 * math.log(8, 6.4), bin_count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    filters = [
        np.interp(40 * np.arange(201), edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0])
        for i in range(bin_count)
    ]
    logs = np.log10(np.maximum(power @ np.transpose(filters), 1e-10))
    return np.maximum(logs, logs.max() - 8) / 4 + 1


class Whisper(Model):
    def __init__(self, config, tensors, generation):
        super().__init__(config, tensors)
        self.generation = generation
        self.events = set()  # the branches of the search that have run

    def run_stack(self, stack, x, position_count, audio=None):
        head_count, width = self.config[f"{stack}_attention_heads"], x.shape[1]
        name = f"model.{stack}.embed_positions.weight"
        x = x + self.tensors.get_tensor(name, (position_count, width), 2)[: len(x)]
        for i in range(self.config[f"{stack}_layers"]):
            name = f"model.{stack}.layers.{i}"
            y = self.apply_norm(f"{name}.self_attn_layer_norm", x)
            is_causal = audio is not None
            x += self.apply_attention(f"{name}.self_attn", y, y, head_count, is_causal=is_causal)
            if audio is not None:
                y = self.apply_norm(f"{name}.encoder_attn_layer_norm", x)
                x += self.apply_attention(f"{name}.encoder_attn", y, audio, head_count)
            y = self.apply_norm(f"{name}.final_layer_norm", x)
            y = self.apply_linear(f"{name}.fc1", y, self.config[f"{stack}_ffn_dim"])
            x += self.apply_linear(f"{name}.fc2", apply_gelu(y), width)
        return self.apply_norm(f"model.{stack}.layer_norm", x)

    def encode_window(self, x):
        width = self.config["d_model"]
        for stride in 1, 2:
            name = f"model.encoder.conv{stride}"
            w = self.get_weight(f"{name}.weight", width, x.shape[1], 3)
            x = apply_gelu(convolve(x, w, stride, 1) + self.get_bias(name, width))
        return self.run_stack("encoder", x, self.config["max_source_positions"])

    def compute_logits(self, tokens, audio):
        shape = self.config["vocab_size"], self.config["d_model"]
        embedding = output = self.tensors.get_tensor(
            "model.decoder.embed_tokens.weight", shape, 0.6
        )
        if not self.config.get("tie_word_embeddings", True):
            output = self.tensors.get_tensor("proj_out.weight", shape, 0.6)
        x = self.run_stack("decoder", embedding[tokens], self.config["max_target_positions"], audio)
        return output @ x[-1]

    def mask_timestamps(self, logits, tokens):
        ids = np.arange(len(logits))
        is_timestamp = ids >= FIRST_TIMESTAMP
        is_allowed = ids != NO_TIMESTAMPS
        if not tokens:
            last = FIRST_TIMESTAMP + self.generation["max_initial_timestamp_index"]
            is_allowed &= is_timestamp & (ids <= last)
        elif tokens[-1] < FIRST_TIMESTAMP:
            is_allowed &= ~is_timestamp | (ids > max(tokens))
        elif len(tokens) > 1 and tokens[-2] < FIRST_TIMESTAMP:
            is_allowed &= (ids >= END) & (~is_timestamp | (ids >= tokens[-1]))
        else:
            is_allowed &= ~is_timestamp
        logits[~is_allowed] = -np.inf
        if np.exp(logits[is_timestamp]).sum() > np.exp(logits[~is_timestamp]).max():
            logits[~is_timestamp] = -np.inf

    def search_window(self, prompt, audio):
        tokens = []
        while len(prompt + tokens) < self.config["max_target_positions"]:
            logits = self.compute_logits(prompt + tokens, audio)
            logits[self.generation["suppress_tokens"]] = -np.inf
            if not tokens:
                logits[self.generation["begin_suppress_tokens"]] = -np.inf
            if NO_TIMESTAMPS not in prompt:
                self.mask_timestamps(logits, tokens)
            if (token := choose_max(logits)) == END:
                self.events.add("end token")
                return tokens
            tokens.append(token)
        self.events.add("maximum length")
        return tokens

    def transcribe(self, samples, language=None):
        window_length = 2 * self.config["max_source_positions"]
        mel = compute_log_mel(samples, self.config["num_mel_bins"], window_length)
        result, start = [], 0
        while start < len(mel):
            window = mel[start : start + window_length]
            audio = self.encode_window(np.pad(window, ((0, window_length - len(window)), (0, 0))))
            prompt = [START]
            if languages := list(self.generation.get("lang_to_id", {}).values()):
                logits = self.compute_logits(prompt, audio)
                language = language or languages[choose_max(logits[languages])]
                prompt += [language, TRANSCRIBE]
            tokens = self.search_window(
                prompt + [NO_TIMESTAMPS] * (len(mel) == window_length), audio
            )
            kinds = "".join("T" if token >= FIRST_TIMESTAMP else "w" for token in tokens)
            pair = kinds.rfind("TT")
            if pair < 0 or kinds.endswith("wT") or tokens[pair] == FIRST_TIMESTAMP:
                self.events.add("whole window")
                result += tokens
                start += window_length
            else:
                self.events.add("partial window")
                result += tokens[: pair + 2]
                start += 2 * (tokens[pair] - FIRST_TIMESTAMP)
        return result


class Wav2Vec2(Model):
    def __init__(self, config, tensors, weight_norm_names):
        super().__init__(config, tensors)
        self.weight_norm_names = weight_norm_names

    def extract_features(self, x):
        config = self.config
        sizes = zip(config["conv_dim"], config["conv_kernel"], config["conv_stride"], strict=True)
        for i, (width, tap_count, stride) in enumerate(sizes):
            name = f"wav2vec2.feature_extractor.conv_layers.{i}"
            x = convolve(
                x, self.get_weight(f"{name}.conv.weight", width, x.shape[1], tap_count), stride
            )
            if config["conv_bias"]:
                x += self.get_bias(f"{name}.conv", width)
            if config["feat_extract_norm"] == "layer":
                x = self.apply_norm(f"{name}.layer_norm", x)
            elif i == 0:
                x = self.apply_norm(f"{name}.layer_norm", x, axis=0)
            x = apply_gelu(x)
        return x

    def embed_positions(self, x):
        name, width = "wav2vec2.encoder.pos_conv_embed.conv", x.shape[1]
        tap_count = self.config["num_conv_pos_embeddings"]
        group_count = self.config["num_conv_pos_embedding_groups"]
        magnitude_name, direction_name = (f"{name}.{end}" for end in self.weight_norm_names)
        g = self.tensors.get_tensor(magnitude_name, (1, 1, tap_count), 0.5, mean=2)
        v = self.get_weight(direction_name, width, width // group_count, tap_count)
        w = g * v / np.sqrt((v * v).sum((0, 1)))
        y = convolve(x, w, 1, tap_count // 2, group_count)[: len(x)]
        return apply_gelu(y + self.get_bias(name, width))

    def find_best_path(self, samples):
        config, width = self.config, self.config["hidden_size"]
        is_pre_norm = config["do_stable_layer_norm"]

        def normalize(name, x, *, is_enabled=True):
            return self.apply_norm(name, x, epsilon=config["layer_norm_eps"]) if is_enabled else x

        x = self.extract_features(samples[:, None])
        x = normalize("wav2vec2.feature_projection.layer_norm", x)
        x = self.apply_linear("wav2vec2.feature_projection.projection", x, width)
        x = normalize(
            "wav2vec2.encoder.layer_norm", x + self.embed_positions(x), is_enabled=not is_pre_norm
        )
        for i in range(config["num_hidden_layers"]):
            name = f"wav2vec2.encoder.layers.{i}"
            y = normalize(f"{name}.layer_norm", x, is_enabled=is_pre_norm)
            x = x + self.apply_attention(
                f"{name}.attention", y, y, config["num_attention_heads"], has_key_bias=True
            )
            x = normalize(f"{name}.layer_norm", x, is_enabled=not is_pre_norm)
            y = normalize(f"{name}.final_layer_norm", x, is_enabled=is_pre_norm)
            y = self.apply_linear(
                f"{name}.feed_forward.intermediate_dense", y, config["intermediate_size"]
            )
            x = x + self.apply_linear(f"{name}.feed_forward.output_dense", apply_gelu(y), width)
            x = normalize(f"{name}.final_layer_norm", x, is_enabled=not is_pre_norm)
        x = normalize("wav2vec2.encoder.layer_norm", x, is_enabled=is_pre_norm)
        logits = self.apply_linear("lm_head", x, config["vocab_size"])
        return [token for token, _ in itertools.groupby(map(choose_max, logits))]
