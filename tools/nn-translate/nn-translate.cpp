// Prints an ONNX model as an nn module.

#include "nn/Compiler/Flags.h"
#include "nn/Compiler/Load.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

namespace cl = llvm::cl;
using namespace mlir;

static int fail(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return 1;
}

static void printSupportedOps(raw_ostream &os) {
  os << "| op | limits |\n|---|---|\n";
  for (const nn::ONNXOpInfo &op : nn::getSupportedONNXOps())
    os << "| " << op.domain << (op.domain.empty() ? "" : ".") << op.name
       << " | " << op.limits << " |\n";
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::OptionCategory category("nn-translate options");
  cl::opt<std::string> input(cl::Positional, cl::desc("<model.onnx>"),
                             cl::cat(category));
  cl::opt<std::string> output("o", cl::desc("Output file"), cl::init("-"),
                              cl::cat(category));
  cl::opt<bool> importONNX("import-onnx", cl::desc("Translate an ONNX model"),
                           cl::cat(category));
  cl::opt<bool> listOps("list-onnx-ops",
                        cl::desc("Print the table of supported ONNX ops"),
                        cl::cat(category));
  cl::opt<bool> bytecode("emit-bytecode", cl::desc("Write MLIR bytecode"),
                         cl::cat(category));
  cl::list<std::string> shapes("input-shape", cl::desc("Pin an input's shape"),
                               cl::value_desc("NAME=1x3x224x224"),
                               cl::cat(category));
  cl::list<std::string> values("input-value",
                               cl::desc("Make an input a constant"),
                               cl::value_desc("NAME=16000"), cl::cat(category));
  registerAsmPrinterCLOptions();
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "ONNX to nn translator\n");
  if (listOps) {
    printSupportedOps(llvm::outs());
    return 0;
  }
  if (!importONNX || input.empty())
    return fail("usage: nn-translate --import-onnx MODEL.onnx");

  nn::ONNXImportOptions options;
  for (const std::string &text : shapes) {
    auto assignment = nn::splitAssignment(text);
    auto shape = assignment ? nn::parseShape(assignment->second) : std::nullopt;
    if (!shape)
      return fail("--input-shape takes NAME=1x3x224x224, not '" + text + "'");
    options.inputShapes[assignment->first.str()] = *shape;
  }
  for (const std::string &text : values) {
    auto assignment = nn::splitAssignment(text);
    if (!assignment)
      return fail("--input-value takes NAME=VALUE, not '" + text + "'");
    options.inputValues[assignment->first.str()] = assignment->second.str();
  }

  MLIRContext context(MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(
      &context, [](Diagnostic &message) { fail(message.str()); });
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> module =
      nn::loadModel({input, std::nullopt, nn::ModelSource::Format::ONNX},
                    context, sources, options);
  if (!module)
    return 1;
  llvm::Error error =
      llvm::writeToOutput(output, [&](raw_ostream &os) -> llvm::Error {
        if (!bytecode)
          module->print(os, OpPrintingFlags().enableDebugInfo());
        else if (failed(writeBytecodeToFile(*module, os)))
          return llvm::createStringError("cannot write bytecode");
        return llvm::Error::success();
      });
  return error ? fail(llvm::toString(std::move(error))) : 0;
}
