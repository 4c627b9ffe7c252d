"""Models for tests of search: small real ones, and an embedding model's stand-in behind an endpoint."""

import os
import re
import subprocess
import sys
import zlib

import pytest

from tests.support.clients import MISSING
from tests.support.homes import REPOSITORY
from tests.support.mock_api import Raw

SMALL = "Xenova/all-MiniLM-L6-v2"  # English only, and 90 MB
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # 90 MB
MULTILINGUAL = "ibm-granite/granite-embedding-107m-multilingual"  # 220 MB
_WIDTH = 512
# To the stand-in, the words of each group are one word.
_GROUPS = ["car automobile", "broken faulty", "quick fast slow", "lorry truck", "doctor physician", "buy purchase"]
_SENSES = {word: group for group in _GROUPS for word in group.split()}


def hub_variables():
    """What it takes to reach Hugging Face from a scratch home, with a cache that outlasts it. No token is passed."""
    passed = {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_CERT_"))}
    return passed | {"HF_HUB_CACHE": str(REPOSITORY / ".tools/models")}


def small_model(home, name=SMALL):
    """Its folder, once it is in the cache."""
    fetch = f"from lore.llm import model_files; print(model_files.download({name!r}, as_weights={name != SMALL}))"
    done = subprocess.run([sys.executable, "-c", fetch], env=home.env | hub_variables(), capture_output=True, text=True)
    return done.stdout.strip() or pytest.skip(f"{MISSING}: the model {name} ({done.stderr.splitlines()[-1]})")


def embeddings(request):
    """A reply for MockApi. A vector counts a text's words of three letters or more."""
    data = []
    for index, text in enumerate(request.body["input"]):
        vector = [0] * _WIDTH
        for word in re.findall(r"\w{3,}", text.lower()):
            vector[zlib.crc32(_SENSES.get(word, word).encode()) % _WIDTH] += 1
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return Raw(200, {"object": "list", "data": data[::-1]})
