// Files that the build places inside a library (nn_embed_files in CMake).

#ifndef NN_RUNTIME_EMBEDDEDFILE_H
#define NN_RUNTIME_EMBEDDEDFILE_H

#include <cstddef>
#include <string_view>

namespace mlir::nn::runtime {

/// An entry of a table that ends with a null name.
struct EmbeddedFile {
  const char *name;
  const char *data;
  size_t size;
};

/// The contents of the file `name`, or nothing if `table` lacks it.
inline std::string_view findEmbeddedFile(const EmbeddedFile *table,
                                         std::string_view name) {
  for (; table->name; ++table)
    if (table->name == name)
      return {table->data, table->size};
  return {};
}

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_EMBEDDEDFILE_H
