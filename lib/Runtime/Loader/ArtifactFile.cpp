#include "ArtifactFile.h"

#include <cerrno>
#include <cstring>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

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

Status ArtifactFile::open(const std::string &givenPath) {
  path = givenPath;
  file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (file.get() < 0 || fstat(file.get(), &status))
    return Status::failure(std::strerror(errno));
  if (!S_ISREG(status.st_mode))
    return Status::failure("it is not a regular file");
  if (status.st_size == 0)
    return Status::failure("the file is empty");
  void *data =
      mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data == MAP_FAILED)
    return Status::failure(std::strerror(errno));

  string_view bytes(static_cast<const char *>(data), status.st_size);
  string_view magic = bytes.substr(0, 4);
  Status result = magic == ELFMAG                    ? readElf(bytes, *this)
                  : magic == string_view("\0asm", 4) ? readWasm(bytes, *this)
                                                     : notAnArtifact();
  munmap(data, status.st_size);
  return result;
}
