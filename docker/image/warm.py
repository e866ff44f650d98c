"""Leaves behind the bytecode and compiled kernels that a read-only container could not keep."""

import importlib
import pkgutil

import app
import workers
from app.ingest.rest_json import compile_decoding
from app.monitor.warm import compile_scoring

for package in (app, workers):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name != "app.__main__":
            importlib.import_module(module.name)

compile_scoring()
compile_decoding()
