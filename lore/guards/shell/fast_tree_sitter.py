"""tree-sitter's parser for bash, for the hook. Its two packages import `typing`, `re` and `pathlib`, and use none.

So this loads the C module that each package exports from. Those are private, so if one is not where it is expected,
the package is imported as usual.
"""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from tree_sitter import Parser


def bash_parser() -> Parser:
    tree_sitter = _load("tree_sitter")
    parser: Parser = tree_sitter.Parser(tree_sitter.Language(_load("tree_sitter_bash").language()))
    return parser


def _load(package: str) -> ModuleType:
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    folder = PathFinder.find_spec(package)
    binding = folder and PathFinder.find_spec(name, folder.submodule_search_locations)
    module = binding and binding.loader and binding.loader.create_module(binding)
    if not binding or not binding.loader or not module:
        return __import__(package)
    binding.loader.exec_module(module)
    sys.modules[name] = module
    return module
