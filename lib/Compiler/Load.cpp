#include "nn/Compiler/Load.h"

#include "Stages.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::nn;
using Format = ModelSource::Format;

/// ONNX has no signature. This accepts a protocol buffer whose fields end with
/// the file, and include a graph.
static bool isWholeONNXModel(StringRef contents) {
  constexpr uint64_t numberType = 0, bytesType = 2;
  constexpr uint64_t graphTag = 7 << 3 | bytesType;
  llvm::DataExtractor data(contents, /*IsLittleEndian=*/true,
                           /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  bool valid = true, hasGraph = false;
  while (valid && cursor && !data.eof(cursor)) {
    uint64_t tag = data.getULEB128(cursor), value = data.getULEB128(cursor);
    uint64_t field = tag >> 3, type = tag & 7;
    valid = field != 0 && (type == numberType || type == bytesType);
    hasGraph |= tag == graphTag;
    if (type == bytesType)
      data.skip(cursor, value);
  }
  return !errorToBool(cursor.takeError()) && valid && hasGraph &&
         compiler::isBinary(contents);
}

/// Goes by the contents first, since a file's name may be anything.
static llvm::Expected<Format> chooseFormat(const ModelSource &source,
                                           llvm::MemoryBufferRef buffer) {
  StringRef contents = buffer.getBuffer();
  if (isBytecode(buffer))
    return source.format.value_or(Format::MLIR);
  if (isWholeONNXModel(contents))
    return source.format.value_or(Format::ONNX);
  StringRef reason = compiler::explainForeignFile(source.path, contents);
  if (!reason.empty())
    return llvm::createStringError(reason);
  if (source.format)
    return *source.format;
  // The importer says what is wrong with a damaged model, which starts with the
  // tag of its IR version.
  if (llvm::sys::path::extension(source.path).equals_insensitive(".onnx") ||
      contents.starts_with("\x08"))
    return Format::ONNX;
  if (compiler::isBinary(contents))
    return llvm::createStringError(
        "it is neither ONNX nor MLIR; export the model to ONNX");
  return Format::MLIR;
}

OwningOpRef<ModuleOp> nn::loadModel(const ModelSource &source,
                                    MLIRContext &context,
                                    llvm::SourceMgr &sources,
                                    const ONNXImportOptions &inputs) {
  auto refuse = [&](const Twine &reason) {
    emitError(UnknownLoc::get(&context))
        << "cannot read '" << source.path << "': " << reason;
    return nullptr;
  };
  std::unique_ptr<llvm::MemoryBuffer> buffer;
  if (source.contents)
    buffer = llvm::MemoryBuffer::getMemBuffer(*source.contents, source.path,
                                              /*RequiresNullTerminator=*/false);
  else if (llvm::sys::fs::is_directory(source.path))
    return refuse(compiler::explainFolder(source.path));
  else if (auto file = llvm::MemoryBuffer::getFile(
               source.path, /*IsText=*/false, /*RequiresNullTerminator=*/false))
    buffer = std::move(*file);
  else
    return refuse(file.getError().message());
  llvm::Expected<Format> format = chooseFormat(source, *buffer);
  if (!format)
    return refuse(toString(format.takeError()));

  if (*format == Format::ONNX) {
    // Only a file has a folder for external weights, and can be read again.
    if (!source.contents && llvm::sys::fs::is_regular_file(source.path))
      return importONNXFile(source.path, &context, inputs);
    return importONNXBuffer(*buffer, &context, inputs);
  }

  // The copy has the terminator and the alignment that the readers need.
  StringRef contents = buffer->getBuffer();
  contents.consume_front("\xEF\xBB\xBF");
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      contents.size(), source.path, llvm::Align(64));
  if (!copy)
    return refuse("out of memory");
  llvm::copy(contents, copy->getBufferStart());
  sources.AddNewSourceBuffer(std::move(copy), llvm::SMLoc());
  ScopedDiagnosticHandler advisor(&context, [&](Diagnostic &diagnostic) {
    if (StringRef(diagnostic.str()).contains_insensitive("dialect"))
      if (StringRef advice = compiler::explainForeignDialect(contents);
          !advice.empty())
        diagnostic.attachNote(UnknownLoc::get(&context)) << advice;
    return failure();
  });
  return parseSourceFile<ModuleOp>(sources, &context);
}
