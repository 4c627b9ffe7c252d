"""How a model's token vectors become one, by its own settings."""

import json
from pathlib import Path

import numpy as np
import pytest

from lore.errors import ModelFailed
from lore.llm import local_encoder, model_files
from tests.support.encoders import small_model

TOKENS = np.array([[1.0, 8.0], [4.0, 2.0], [7.0, 5.0], [0.0, 1.0]])


def configured(folder, config):
    (path := folder / model_files.POOLING).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("config", "vector", "is_made_again"),
    [
        ({}, [3, 4], False),
        ({"pooling_mode": "mean"}, [3, 4], False),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 8], False),
        ({"pooling_mode": "cls"}, [1, 8], True),
        ({"pooling_mode": "max", "pooling_mode_cls_token": True}, [7, 8], True),
        ({"pooling_mode": ["lasttoken", "mean_sqrt_len_tokens"]}, [0, 1, 6, 8], True),
        ({"pooling_mode_weightedmean_tokens": True}, [3, 3.1], True),
        ({"pooling_mode_lasttoken": True}, [0, 1], True),
    ],
)
def test_each_way_of_pooling_in_both_spellings(tmp_path, config, vector, is_made_again):
    pooling = model_files.read_pooling(configured(tmp_path, config))
    assert local_encoder.pool(TOKENS, pooling.modes) == pytest.approx(vector)
    assert bool(pooling.identity_suffix) == is_made_again


@pytest.mark.parametrize("config", [{"pooling_mode": "median"}, {"pooling_mode": 3}, []])
def test_an_unknown_way_is_named_and_not_taken_for_the_mean(tmp_path, config):
    with pytest.raises(ModelFailed, match="1_Pooling"):
        model_files.read_pooling(configured(tmp_path, config))


@pytest.mark.usefixtures("installation")
def test_a_real_model_pools_as_it_says_whatever_else_is_in_the_batch(home):
    real = Path(small_model(home))

    def vector(name, config, *others):
        folder = configured(home.path / name, config)
        (folder / model_files.PROMPTS).write_text('{"prompts": {"document": "passage: "}}')
        for file in (model_files.TOKENIZER, "onnx"):
            (folder / file).symlink_to(real / file)
        return local_encoder.LocalEncoder(folder).embed(["A faulty car", *others])[0]

    def is_same(one, other):
        return np.allclose(one, other, atol=1e-4)

    first = vector("new", {"pooling_mode": "cls"})
    mean = vector("mean", {})
    last = vector("last", {"pooling_mode": "lasttoken"})
    assert is_same(first, vector("old", {"pooling_mode_cls_token": True})) and not is_same(first, mean)
    assert is_same(last, vector("padded", {"pooling_mode": "lasttoken"}, "word " * 30))
    assert not is_same(mean, vector("bare", {"include_prompt": False}))
