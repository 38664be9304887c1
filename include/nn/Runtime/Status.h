// Errors of the loader, which cannot use LLVM's.

#ifndef NN_RUNTIME_STATUS_H
#define NN_RUNTIME_STATUS_H

#include <optional>
#include <string>
#include <utility>

namespace mlir::nn::runtime {

/// Success, or a message for the user.
class [[nodiscard]] Status {
public:
  Status() = default;
  static Status failure(std::string message) {
    Status status;
    status.text = std::move(message);
    return status;
  }

  bool failed() const { return text.has_value(); }
  const std::string &message() const { return *text; }

private:
  std::optional<std::string> text;
};

} // namespace mlir::nn::runtime

/// Returns from the enclosing function if `expression` gives a failed Status.
#define NN_RETURN_IF_FAILED(expression)                                        \
  do {                                                                         \
    if (::mlir::nn::runtime::Status failed = (expression); failed.failed())    \
      return failed;                                                           \
  } while (false)

#endif // NN_RUNTIME_STATUS_H
