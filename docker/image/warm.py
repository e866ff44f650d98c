"""Leaves behind the bytecode and compiled kernels that a read-only container could not keep."""

import importlib
import pkgutil

import tailchain
import tailchain_workers
from tailchain.ingest.formats.warm import compile_decoding
from tailchain.monitor.warm import compile_scoring

for package in (tailchain, tailchain_workers):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name != "tailchain.__main__":
            importlib.import_module(module.name)

compile_scoring()
compile_decoding()
