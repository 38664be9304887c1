// The syntax of the --input-shape and --input-value flags.

#ifndef NN_COMPILER_FLAGS_H
#define NN_COMPILER_FLAGS_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <vector>

namespace mlir::nn {

/// Splits "NAME=VALUE". The name may hold "=" itself.
inline std::optional<std::pair<llvm::StringRef, llvm::StringRef>>
splitAssignment(llvm::StringRef text) {
  if (!text.contains('='))
    return std::nullopt;
  return text.rsplit('=');
}

/// Reads "1x3x224x224" or "1,3,224,224", in brackets or not. "?" and "-1" give
/// -1, for an extent that stays as it is. No extents mean rank 0.
inline std::optional<std::vector<int64_t>> parseShape(llvm::StringRef text) {
  text = text.trim();
  if ((text.starts_with("[") && text.ends_with("]")) ||
      (text.starts_with("(") && text.ends_with(")")))
    text = text.drop_front().drop_back().trim();
  std::vector<int64_t> shape;
  if (text.empty())
    return shape;
  char separator = text.contains(',') ? ',' : 'x';
  text.consume_back(",");
  llvm::SmallVector<llvm::StringRef> words;
  text.split(words, separator);
  for (llvm::StringRef word : words) {
    int64_t extent = -1;
    if (word.trim() != "?" &&
        (word.trim().getAsInteger(10, extent) || extent < -1))
      return std::nullopt;
    shape.push_back(extent);
  }
  return shape;
}

} // namespace mlir::nn

#endif // NN_COMPILER_FLAGS_H
