#include "ScheduleFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::nn;

static constexpr StringLiteral schedulesField = "nn-mlir schedules";

std::string compiler::getScheduleKey(kernel::ContractOp op) {
  auto target = kernel::TargetAttr::require(op->getParentOfType<ModuleOp>());
  std::string text, sizes;
  llvm::raw_string_ostream os(text);
  os << target.getUnit() << op->getAttrDictionary();
  llvm::interleaveComma(op->getOperandTypes(), os);
  for (Operation &scalar : op.getTail().front())
    os << scalar.getName();
  for (Extent size : op.getKnownSizes())
    sizes += (sizes.empty() ? "" : "x") +
             (size.isStatic() ? std::to_string(size.getStatic()) : "?");
  StringRef processor = !target.getProcessor().empty() ? target.getProcessor()
                        : target.getName() == "native"
                            ? llvm::sys::getHostCPUName()
                            : target.getName();
  return (processor + " " + sizes + " " +
          llvm::utohexstr(llvm::xxh3_64bits(text), true))
      .str();
}

llvm::Error compiler::readSchedules(StringRef path, Schedules &schedules) {
  auto fail = [&](const Twine &reason) {
    return llvm::createStringError("cannot read schedules from '" + path +
                                   "': " + reason);
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return fail(file.getError().message());
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xef\xbb\xbf");
  if (text.trim().empty())
    return llvm::Error::success();
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(text);
  if (!value)
    return fail(toString(value.takeError()));
  llvm::json::Path::Root root;
  if (llvm::json::ObjectMapper fields(*value, root);
      !fields || !fields.map(schedulesField, schedules))
    return fail("--tune did not write it");
  return llvm::Error::success();
}

llvm::Error compiler::addSchedules(StringRef path, Schedules added) {
  Schedules stored;
  if (llvm::sys::fs::exists(path))
    if (llvm::Error error = readSchedules(path, stored))
      return error;
  added.merge(stored);
  return llvm::writeToOutput(path, [&](raw_ostream &os) {
    llvm::json::Object entries;
    for (const auto &[key, schedule] : added)
      entries[key] = schedule;
    os << llvm::formatv("{0:1}\n", llvm::json::Value(llvm::json::Object{
                                       {schedulesField, std::move(entries)}}));
    return llvm::Error::success();
  });
}
