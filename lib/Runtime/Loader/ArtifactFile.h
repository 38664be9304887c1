// An artifact on disk: what it is for, and what it says about itself.

#ifndef NN_RUNTIME_LOADER_ARTIFACTFILE_H
#define NN_RUNTIME_LOADER_ARTIFACTFILE_H

#include "nn/Runtime/Description.h"

#include <unistd.h>

namespace mlir::nn::runtime {

/// Owns a file descriptor.
class File {
public:
  explicit File(int descriptor = -1) : descriptor(descriptor) {}
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File() { reset(); }

  void reset(int other = -1) {
    if (descriptor >= 0)
      close(descriptor);
    descriptor = other;
  }
  int get() const { return descriptor; }

private:
  int descriptor;
};

struct ArtifactFile {
  /// Checks that the file is a whole artifact, since the dynamic linker answers
  /// a truncated library with a signal.
  Status open(const std::string &path);

  /// Stays open, so the file may be replaced or deleted.
  File file;
  std::string path;
  /// "x86_64", "aarch64" or "wasm32".
  std::string architecture;
  Description description;
};

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_LOADER_ARTIFACTFILE_H
