"""Times nn-mlir beside other runtimes. Run it as `tools/dev bench`."""
