#include "Report.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::nn;
using compiler::Report;

llvm::Error Report::readProfile(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  llvm::Error error = file ? parseProfile((*file)->getBuffer())
                           : llvm::errorCodeToError(file.getError());
  if (!error)
    return error;
  return llvm::createStringError("cannot read the profile '" + path +
                                 "': " + toString(std::move(error)));
}

llvm::Error Report::parseProfile(StringRef text) {
  // ms, share, calls, GFLOP/s, share of peak, name
  llvm::Regex row(
      "^ *([0-9.]+) +([0-9.]+)% +[0-9]+ +[-0-9.]+ +([-0-9]+)%? (.*)");
  SmallVector<std::pair<StringRef, Time>> rows;
  for (StringRef line : llvm::split(text, '\n')) {
    SmallVector<StringRef> cells;
    Time time;
    if (!row.match(line, &cells) || cells[1].getAsDouble(time.milliseconds) ||
        cells[2].getAsDouble(time.share))
      continue;
    if (double ofPeak; !cells[3].getAsDouble(ofPeak))
      time.work = ofPeak * time.milliseconds;
    rows.emplace_back(cells[4].trim(), time);
  }
  if (rows.empty() || rows.pop_back_val().first != "total")
    return llvm::createStringError(
        "it is not the whole of what nn-run --profile prints");
  for (auto [name, time] : rows) {
    times[name].milliseconds += time.milliseconds;
    times[name].share += time.share;
    times[name].work += time.work;
  }
  return llvm::Error::success();
}

void Report::addKernels(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk([&](kernel::DispatchOp dispatch) {
    Layer &layer = layers[dispatch.getSiteName()];
    size_t before = layer.steps.size();
    symbols.lookup(dispatch.getKernel())->walk([&](Operation *op) {
      if (auto view = dyn_cast<kernel::ViewOp>(op)) {
        MemRefType type = view.getType();
        layer.hasDynamicBytes |= !type.hasStaticShape();
        if (type.hasStaticShape())
          layer.bytes += type.getNumElements() *
                         static_cast<int64_t>(
                             DataLayout().getTypeSize(type.getElementType()));
      }
      Attribute schedule = op->getDiscardableAttr(kernel::scheduleAttrName);
      if (!schedule)
        return;
      std::string text;
      llvm::raw_string_ostream(text) << schedule;
      layer.steps.emplace_back(op->getName().stripDialect(),
                               StringRef(text).split('.').second);
    });
    if (layer.steps.size() == before)
      layer.steps.emplace_back(dispatch.getKernel().rsplit('_').first, "");
  });
}

static std::string escapeHtml(StringRef text) {
  std::string result;
  llvm::raw_string_ostream os(result);
  llvm::printHTMLEscaped(text, os);
  return result;
}

std::string Report::printRow(StringRef name, const Layer &layer) const {
  std::string text, kernels;
  for (const auto &[op, schedule] : layer.steps)
    kernels += llvm::formatv("<div><b>{0}</b> <code>{1}</code></div>",
                             escapeHtml(op), escapeHtml(schedule));
  llvm::raw_string_ostream os(text);
  os << llvm::formatv("<tr><th>{0}<td>{1}<td>{2:N}{3}", escapeHtml(name),
                      kernels, layer.bytes,
                      layer.hasDynamicBytes ? " + dynamic" : "");
  if (auto found = times.find(name.trim()); found != times.end()) {
    const Time &time = found->second;
    os << llvm::formatv("<td>{0:F4}<td>{1:F1}% <meter max=100 value={1:F1}>"
                        "</meter><td>",
                        time.milliseconds, time.share);
    if (time.work > 0)
      os << llvm::formatv("{0:F0}%", time.work / time.milliseconds);
  } else if (!times.empty()) {
    os << "<td colspan=3>did not run";
  }
  return text + "\n";
}

llvm::Expected<std::string> Report::print(const Program &program) const {
  if (layers.empty() && !program.variants.back().kernelNames.empty())
    return llvm::createStringError(
        "this module is lowered too far for --report");
  std::string rows;
  llvm::StringMap<Time> strangers = times;
  for (const auto &[name, layer] : layers) {
    rows += printRow(name, layer);
    strangers.erase(name.getValue().trim());
  }
  if (!strangers.empty())
    return llvm::createStringError(
        "the profile is of another model, or of other flags: it names '" +
        strangers.begin()->first() + "'");
  return fillTemplate(
      "Report.html",
      {{"NAME", escapeHtml(program.description.name)},
       {"TARGET", escapeHtml(program.description.target + processor)},
       {"LAYERS", std::to_string(layers.size())},
       {"WEIGHTS", llvm::formatv("{0:N}", program.weights.size())},
       {"TIMES", times.empty() ? "" : "<th>ms<th>share of time<th>of peak"},
       {"ROWS", rows}});
}
