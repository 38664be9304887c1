// Reads a model in any of the formats that the compiler takes.

#include "Stages.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::nn;
using Format = ModelSource::Format;

static Format guessFormat(StringRef path, llvm::MemoryBufferRef buffer) {
  StringRef extension = llvm::sys::path::extension(path);
  if (isBytecode(buffer) || extension.equals_insensitive(".mlir"))
    return Format::MLIR;
  // A ModelProto starts with the tag of its IR version, which is not text.
  return extension.equals_insensitive(".onnx") ||
                 buffer.getBuffer().starts_with("\x08")
             ? Format::ONNX
             : Format::MLIR;
}

/// Recognizes what people pass by mistake. Returns "" for anything else.
static StringRef explainNonModel(StringRef contents) {
  if (contents.empty())
    return "the file is empty";
  if (contents.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer, not the model; `git lfs pull` fetches "
           "that";
  if (contents.starts_with("PK\3\4") || contents.starts_with("\x89HDF"))
    return "it is a framework's own file; export the model to ONNX";
  if (contents.starts_with("\177ELF") ||
      contents.starts_with(StringRef("\0asm", 4)))
    return "it is already compiled; nn-run runs a compiled model";
  return "";
}

OwningOpRef<ModuleOp> compiler::loadModel(const ModelSource &source,
                                          MLIRContext &context,
                                          llvm::SourceMgr &sources,
                                          const CompileOptions &options) {
  auto refuse = [&](const Twine &reason) {
    emitError(UnknownLoc::get(&context))
        << "cannot read '" << source.path << "': " << reason;
    return nullptr;
  };
  std::unique_ptr<llvm::MemoryBuffer> buffer;
  if (source.contents)
    buffer = llvm::MemoryBuffer::getMemBuffer(*source.contents, source.path,
                                              /*RequiresNullTerminator=*/false);
  else if (auto file = llvm::MemoryBuffer::getFile(
               source.path, /*IsText=*/false, /*RequiresNullTerminator=*/false))
    buffer = std::move(*file);
  else
    return refuse(file.getError().message());
  StringRef contents = buffer->getBuffer();
  if (StringRef reason = explainNonModel(contents); !reason.empty())
    return refuse(reason);

  if (source.format.value_or(guessFormat(source.path, *buffer)) ==
      Format::ONNX) {
    // Only a file has a folder for external weights, and can be read again.
    if (!source.contents && llvm::sys::fs::is_regular_file(source.path))
      return importONNXFile(source.path, &context, options.inputs);
    return importONNXBuffer(*buffer, &context, options.inputs);
  }

  // The copy has the terminator and the alignment that the readers need.
  contents.consume_front("\xEF\xBB\xBF");
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      contents.size(), source.path, llvm::Align(64));
  if (!copy)
    return refuse("out of memory");
  llvm::copy(contents, copy->getBufferStart());
  sources.AddNewSourceBuffer(std::move(copy), llvm::SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}
