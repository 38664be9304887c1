// Outputs are written in a hidden folder beside their destination, and renamed
// into place once all of them are whole.

#include "Stages.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <unistd.h>

using namespace llvm;
using mlir::nn::compiler::OutputFiles;
namespace fs = llvm::sys::fs;

static Error cannotWrite(StringRef path, const Twine &reason) {
  return createStringError("cannot write '" + path + "': " + reason);
}

static std::string getSibling(StringRef path, const Twine &name) {
  SmallString<128> result(sys::path::parent_path(path));
  sys::path::append(result, name);
  return result.str().str();
}

static Error checkReplaceable(StringRef path) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    return cannotWrite(path, "it exists and is not a regular file");
  return Error::success();
}

static std::error_code writeFile(StringRef path, ArrayRef<StringRef> pieces) {
  std::error_code error;
  raw_fd_ostream stream(path, error);
  if (error)
    return error;
  for (StringRef piece : pieces)
    stream << piece;
  stream.close();
  error = stream.error();
  stream.clear_error();
  return error;
}

Error OutputFiles::check(StringRef output) {
  if (output.empty() || output == "-" || output.ends_with("/"))
    return cannotWrite(output, "the output must be the name of a file");
  if (std::error_code error =
          fs::access(getSibling(output, "."), fs::AccessMode::Write))
    return cannotWrite(output, error.message());
  return checkReplaceable(output);
}

OutputFiles::~OutputFiles() {
  if (stagingDescriptor >= 0)
    close(stagingDescriptor);
  if (!staging.empty())
    std::ignore = fs::remove_directories(staging);
}

std::string OutputFiles::getName(StringRef extension) const {
  return extension.empty() ? sys::path::filename(output).str()
                           : (sys::path::stem(output) + extension).str();
}

Expected<std::string> OutputFiles::getStagingPath(const Twine &name) {
  if (staging.empty()) {
    SmallString<128> prefix(getSibling(output, ".nn-compile"));
    std::error_code error = fs::make_absolute(prefix);
    // Not createUniqueDirectory, which would replace each '%' of the folder.
    for (SmallString<16> suffix; !error && staging.empty();) {
      fs::createUniquePath("-%%%%%%%%", suffix, /*MakeAbsolute=*/false);
      error = fs::create_directory(prefix + suffix, /*IgnoreExisting=*/false);
      if (!error)
        staging = (prefix + suffix).str();
      else if (error == std::errc::file_exists)
        error.clear();
    }
    if (error)
      return cannotWrite(output, error.message());
  }
  // lld takes each '%' in a path for a place to put a random digit.
  if (stagingDescriptor < 0 && StringRef(staging).contains('%'))
    stagingDescriptor = open(staging.c_str(), O_RDONLY | O_CLOEXEC);
  if (stagingDescriptor >= 0)
    return ("/proc/self/fd/" + Twine(stagingDescriptor) + "/" + name).str();
  return (staging + "/" + name).str();
}

Expected<std::string> OutputFiles::add(StringRef name) {
  std::string destination = getSibling(output, name);
  if (is_contained(names, name))
    return cannotWrite(destination, "a file that accompanies the output needs "
                                    "this name; choose another extension");
  if (Error error = checkReplaceable(destination))
    return std::move(error);
  names.emplace_back(name);
  return getStagingPath("output-" + Twine(names.size() - 1));
}

Error OutputFiles::add(StringRef name, ArrayRef<StringRef> pieces) {
  auto path = add(name);
  if (!path)
    return path.takeError();
  if (std::error_code error = writeFile(*path, pieces))
    return cannotWrite(getSibling(output, name), error.message());
  return Error::success();
}

Expected<std::string> OutputFiles::addScratch(StringRef name,
                                              ArrayRef<StringRef> pieces) {
  auto path = getStagingPath(name);
  if (path)
    if (std::error_code error = writeFile(*path, pieces))
      return cannotWrite(output, error.message());
  return path;
}

Error OutputFiles::commit() {
  // The output itself was added first, and appears last.
  for (size_t i = names.size(); i-- > 0;) {
    std::string destination = getSibling(output, names[i]);
    if (std::error_code error =
            fs::rename(staging + "/output-" + Twine(i), destination))
      return cannotWrite(destination, error.message());
  }
  return Error::success();
}
