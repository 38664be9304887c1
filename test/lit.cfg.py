# ruff: noqa: F821  (lit provides `config`)
import os

import lit.formats

config.name = "nn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.nn_binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.nn_binary_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = config.test_source_root
config.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "")
config.environment["NN_BUILD_DIR"] = config.nn_binary_dir
# Stock mlir-opt lacks the runtime that a plugin built by tools/sanitize needs.
preload = os.environ.get("NN_SANITIZER_LIBRARIES", "")
plugin = os.path.join(config.nn_binary_dir, "lib", "NNPlugin.so")
config.substitutions += [
    ("%plugin_opt", f"env 'LD_PRELOAD={preload}' mlir-opt --load-dialect-plugin={plugin}"),
    ("%nn_lib", os.path.join(config.nn_binary_dir, "lib")),
    ("%compare_with_numpy", f"{config.python} -m nn_testing.numpy_lines"),
    ("%nn_source", config.nn_source_dir),
    ("%llvm_lib", config.llvm_lib_dir),
]
