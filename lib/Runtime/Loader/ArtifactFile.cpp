#include "ArtifactFile.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/mman.h>
#include <sys/stat.h>

using namespace mlir::nn;
using namespace mlir::nn::runtime;
using std::string_view;

static Status truncated() { return Status::failure("the file is truncated"); }

static Status notAnArtifact() {
  return Status::failure("it is not a compiled model; nn-compile makes one");
}

static bool contains(string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

template <typename T>
static bool readAt(string_view bytes, uint64_t offset, T &value) {
  if (!contains(bytes, offset, sizeof value))
    return false;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return true;
}

static string_view findNote(string_view notes) {
  auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t(3); };
  Elf64_Nhdr note;
  for (uint64_t offset = 0; readAt(notes, offset, note);) {
    uint64_t name = offset + sizeof note, body = name + padded(note.n_namesz);
    if (!contains(notes, body, note.n_descsz))
      break;
    if (notes.substr(name, note.n_namesz) ==
        string_view(descriptionName, sizeof descriptionName))
      return notes.substr(body, note.n_descsz);
    offset = body + padded(note.n_descsz);
  }
  return {};
}

static Status readElf(string_view bytes, ArtifactFile &artifact) {
  Elf64_Ehdr header;
  if (!readAt(bytes, 0, header))
    return truncated();
  if (header.e_type == ET_REL)
    return Status::failure("it is an object file, to be linked into a program; "
                           "compile with --emit=shared to run it");
  if (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)
    return notAnArtifact();
  artifact.architecture = header.e_machine == EM_X86_64 ? "x86_64" : "aarch64";

  string_view description;
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (!readAt(bytes, header.e_phoff + i * sizeof segment, segment) ||
        !contains(bytes, segment.p_offset, segment.p_filesz))
      return truncated();
    if (segment.p_type == PT_NOTE && description.empty())
      description = findNote(bytes.substr(segment.p_offset, segment.p_filesz));
  }
  return description.empty()
             ? notAnArtifact()
             : parseDescription(description, artifact.description);
}

/// Removes a LEB128 length, and as many bytes as it says, from `bytes`.
static bool takeSized(string_view &bytes, string_view &contents) {
  uint64_t size = 0;
  for (size_t i = 0; i < 5 && i < bytes.size(); ++i) {
    size |= uint64_t(bytes[i] & 0x7f) << 7 * i;
    if (bytes[i] & 0x80)
      continue;
    if (!contains(bytes, i + 1, size))
      return false;
    contents = bytes.substr(i + 1, size);
    bytes.remove_prefix(i + 1 + size);
    return true;
  }
  return false;
}

static Status readWasm(string_view bytes, ArtifactFile &artifact) {
  constexpr size_t headerBytes = 8;
  if (bytes.size() < headerBytes)
    return truncated();
  artifact.architecture = "wasm32";
  string_view description;
  for (bytes.remove_prefix(headerBytes); !bytes.empty();) {
    bool isCustom = bytes.front() == 0;
    bytes.remove_prefix(1);
    string_view section, name;
    if (!takeSized(bytes, section))
      return truncated();
    if (isCustom && takeSized(section, name) && name == descriptionName)
      description = section;
  }
  return description.empty()
             ? notAnArtifact()
             : parseDescription(description, artifact.description);
}

static Status systemError() { return Status::failure(std::strerror(errno)); }

static Status mapAndCheck(const File &file, ArtifactFile &artifact) {
  struct stat status;
  if (fstat(file.get(), &status))
    return systemError();
  if (!S_ISREG(status.st_mode))
    return Status::failure("it is not a regular file");
  if (status.st_size == 0)
    return Status::failure("the file is empty");
  void *data =
      mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data == MAP_FAILED)
    return systemError();

  string_view bytes(static_cast<const char *>(data), status.st_size);
  artifact.bytes = bytes;
  string_view magic = bytes.substr(0, 4);
  return magic == ELFMAG                    ? readElf(bytes, artifact)
         : magic == string_view("\0asm", 4) ? readWasm(bytes, artifact)
                                            : notAnArtifact();
}

Status runtime::createMemoryFile(const std::string &name, string_view contents,
                                 File &file) {
  constexpr size_t longestName = 249;
  file.reset(memfd_create(name.substr(0, longestName).c_str(), MFD_CLOEXEC));
  if (file.get() < 0)
    return systemError();
  while (!contents.empty()) {
    ssize_t count = write(file.get(), contents.data(), contents.size());
    if (count < 0 && errno != EINTR)
      return systemError();
    contents.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return {};
}

static Status mapCopy(const std::string &name, string_view contents, File &file,
                      ArtifactFile &artifact) {
  NN_RETURN_IF_FAILED(runtime::createMemoryFile(name, contents, file));
  artifact.path = "/proc/self/fd/" + std::to_string(file.get());
  return mapAndCheck(file, artifact);
}

static Status appendWeights(File &file, ArtifactFile &artifact) {
  constexpr string_view name = "\x0fnn-mlir.weights";
  std::filesystem::path path =
      std::filesystem::path(artifact.path).replace_extension(".weights");
  std::error_code error;
  uint64_t size = std::filesystem::file_size(path, error);
  if (error || size >> 31)
    return Status::failure(
        "cannot read its weights, '" + path.string() +
        "': " + (error ? error.message() : "the file is too large"));
  std::string whole(artifact.bytes);
  whole += '\0';
  for (int shift = 0; shift <= 28; shift += 7)
    whole += static_cast<char>(((size + name.size()) >> shift & 0x7f) |
                               (shift < 28) << 7);
  whole += name;
  whole.resize(whole.size() + size);
  if (!std::ifstream(path, std::ios::binary)
           .read(&whole[whole.size() - size], size))
    return Status::failure("cannot read its weights, '" + path.string() + "'");
  munmap(const_cast<char *>(artifact.bytes.data()), artifact.bytes.size());
  artifact.bytes = {};
  artifact.description = {};
  return mapCopy("model", whole, file, artifact);
}

ArtifactFile::~ArtifactFile() {
  if (!bytes.empty())
    munmap(const_cast<char *>(bytes.data()), bytes.size());
}

Status ArtifactFile::open(const std::string &givenPath, File &file) {
  path = givenPath;
  file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  NN_RETURN_IF_FAILED(file.get() < 0 ? systemError()
                                     : mapAndCheck(file, *this));
  return isForBrowser() ? appendWeights(file, *this) : Status();
}

Status ArtifactFile::openCopy(const std::string &givenPath, File &file) {
  ArtifactFile original;
  NN_RETURN_IF_FAILED(original.open(givenPath, file));
  return mapCopy(givenPath.substr(givenPath.rfind('/') + 1), original.bytes,
                 file, *this);
}

Status ArtifactFile::openBytes(string_view contents, File &file) {
  return mapCopy("model", contents, file, *this);
}

void ArtifactFile::read(size_t offset, void *data, size_t size) const {
  bytes.copy(static_cast<char *>(data), size, offset);
  // The loaded library maps the same pages, which would now be counted twice.
  madvise(const_cast<char *>(bytes.data()), bytes.size(), MADV_DONTNEED);
}
