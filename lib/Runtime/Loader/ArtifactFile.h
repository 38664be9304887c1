// An artifact's bytes: what they are for, and what they say about themselves.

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

/// A mapping of an artifact, which needs no descriptor and outlasts the file's
/// name. Each way to open one checks that it is whole, since the dynamic linker
/// answers a truncated library with a signal.
struct ArtifactFile {
  ArtifactFile() = default;
  ArtifactFile(const ArtifactFile &) = delete;
  ArtifactFile &operator=(const ArtifactFile &) = delete;
  ~ArtifactFile();

  /// Maps the file itself, or a copy in memory. `file` then holds what was
  /// mapped, and `path` leads to it while that stays open.
  Status open(const std::string &givenPath, File &file);
  Status openCopy(const std::string &givenPath, File &file);
  Status openBytes(std::string_view contents, File &file);

  /// Copies a part of `bytes`, without adding it to the resident set.
  void read(size_t offset, void *data, size_t size) const;

  /// Such an artifact's weights are a file of their own. Opening it by its path
  /// appends them, as a custom section, so that `bytes` are all of the model.
  bool isForBrowser() const {
    return description.target.rfind("webgpu", 0) == 0;
  }

  std::string_view bytes;
  std::string path;
  /// "x86_64", "aarch64" or "wasm32".
  std::string architecture;
  Description description;
};

/// Makes a file in memory, which no folder's mount options apply to.
Status createMemoryFile(const std::string &name, std::string_view contents,
                        File &file);

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_LOADER_ARTIFACTFILE_H
