// The page of --report: what each layer became.

#ifndef NN_COMPILER_REPORT_H
#define NN_COMPILER_REPORT_H

#include "Stages.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::nn::compiler {

class Report {
public:
  /// Takes the times from what `nn-run --profile` printed.
  llvm::Error readProfile(StringRef path);
  llvm::Error parseProfile(StringRef text);

  /// Notes the kernels of a module in which they are outlined and scheduled.
  void addKernels(ModuleOp module);

  /// Says which of a target's variants those are of.
  void setProcessor(StringRef cpu) { processor = " (" + cpu.str() + ")"; }

  /// Fails if the profile names a layer that the model lacks.
  llvm::Expected<std::string> print(const Program &program) const;

private:
  struct Layer {
    /// Each op of its kernels, and that op's schedule.
    std::vector<std::pair<std::string, std::string>> steps;
    int64_t bytes = 0;
    bool hasDynamicBytes = false;
  };
  struct Time {
    double milliseconds = 0, share = 0;
    /// The share of peak, times the milliseconds.
    double work = 0;
  };

  std::string printRow(StringRef name, const Layer &layer) const;

  llvm::MapVector<StringAttr, Layer> layers;
  llvm::StringMap<Time> times;
  std::string processor;
};

} // namespace mlir::nn::compiler

#endif // NN_COMPILER_REPORT_H
