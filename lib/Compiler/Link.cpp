// Links in this process, with lld, so that users need no toolchain.

#include "Stages.h"

#include "lld/Common/Driver.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <mutex>

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

using namespace llvm;
using mlir::nn::compiler::OutputFiles;
using mlir::nn::compiler::Program;
namespace compiler = mlir::nn::compiler;

/// Weights start a page, which is more alignment than any kernel needs.
static constexpr size_t weightsAlignment = 4096;

/// A shared memory must state its limit. Workers.mjs repeats it.
static constexpr size_t sharedPages = 1 << 15;

compiler::WeightsSection Program::getWeightsSection() const {
  if (!hasLargeWeights())
    return {".nn_weights", ELF::SHF_ALLOC};
  if (target.architecture == Architecture::X86)
    return {".lrodata.nn_weights", ELF::SHF_ALLOC | ELF::SHF_X86_64_LARGE};
  // AArch64 has no large sections. Linkers put writable ones after the code and
  // its unwind tables, where offsets reach 4 GB.
  return {".nn_weights", ELF::SHF_ALLOC | ELF::SHF_WRITE};
}

/// Returns the start of an object file that `bytes` of raw weights complete.
static std::string createWeightsHeader(const Program &program, size_t bytes) {
  enum { kNull, kNames, kSymbols, kStack, kBss, kWeights, kSectionCount };
  struct {
    ELF::Elf64_Ehdr file;
    ELF::Elf64_Shdr sections[kSectionCount];
    ELF::Elf64_Sym symbols[2];
  } header = {};
  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    size_t offset = names.size();
    (names += name) += '\0';
    return offset;
  };
  auto addSection = [&](int index, StringRef name, uint32_t type,
                        uint64_t flags, size_t offset,
                        size_t size) -> ELF::Elf64_Shdr & {
    ELF::Elf64_Shdr &section = header.sections[index];
    section.sh_name = addName(name);
    section.sh_type = type;
    section.sh_flags = flags;
    section.sh_offset = offset;
    section.sh_size = size;
    return section;
  };

  ELF::Elf64_Ehdr &file = header.file;
  memcpy(file.e_ident, ELF::ElfMagic, 4);
  file.e_ident[ELF::EI_CLASS] = ELF::ELFCLASS64;
  file.e_ident[ELF::EI_DATA] = ELF::ELFDATA2LSB;
  file.e_version = file.e_ident[ELF::EI_VERSION] = ELF::EV_CURRENT;
  file.e_type = ELF::ET_REL;
  file.e_machine = program.target.architecture == mlir::nn::Architecture::X86
                       ? ELF::EM_X86_64
                       : ELF::EM_AARCH64;
  file.e_shoff = file.e_ehsize = sizeof file;
  file.e_shentsize = sizeof(ELF::Elf64_Shdr);
  file.e_shnum = kSectionCount;
  file.e_shstrndx = kNames;

  ELF::Elf64_Sym &symbol = header.symbols[1];
  symbol.st_name = addName(program.getWeightsSymbol());
  symbol.setBindingAndType(ELF::STB_GLOBAL, ELF::STT_OBJECT);
  symbol.st_other = ELF::STV_HIDDEN;
  symbol.st_shndx = kWeights;
  symbol.st_size = program.weights.size();
  ELF::Elf64_Shdr &symbols =
      addSection(kSymbols, ".symtab", ELF::SHT_SYMTAB, 0,
                 sizeof header - sizeof header.symbols, sizeof header.symbols);
  symbols.sh_link = kNames;
  symbols.sh_info = 1;
  symbols.sh_entsize = sizeof symbol;

  addSection(kStack, ".note.GNU-stack", ELF::SHT_PROGBITS, 0, 0, 0);
  // The linker script places the weights after this section, so it must exist.
  addSection(kBss, ".bss", ELF::SHT_NOBITS, ELF::SHF_ALLOC | ELF::SHF_WRITE, 0,
             0);
  compiler::WeightsSection section = program.getWeightsSection();
  ELF::Elf64_Shdr &weights = addSection(
      kWeights, section.name, ELF::SHT_PROGBITS, section.flags, 0, bytes);
  weights.sh_addralign = weightsAlignment;
  ELF::Elf64_Shdr &table =
      addSection(kNames, ".strtab", ELF::SHT_STRTAB, 0, sizeof header, 0);
  table.sh_size = names.size();
  weights.sh_offset = sizeof header + names.size();
  return std::string(reinterpret_cast<char *>(&header), sizeof header) + names;
}

static Error runLinker(ArrayRef<std::string> command) {
  auto arguments = map_to_vector(
      command, [](const std::string &word) { return word.c_str(); });
  std::string log;
  raw_string_ostream stream(log);
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  struct sigaction before = {}, after = {};
  sigaction(SIGUSR1, nullptr, &before);
  lld::Result result = lld::lldMain(
      arguments, stream, stream,
      {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}});
  // Writing a file installs LLVM's signal handlers, over those of our host.
  sigaction(SIGUSR1, nullptr, &after);
  if (after.sa_handler != before.sa_handler)
    sys::unregisterHandlers();
  if (result.retCode)
    return createStringError("linking failed: " + StringRef(log).rtrim());
  return Error::success();
}

/// Writes the weights into the room that a shared library has for them.
static Error fillWeights(StringRef path, const Program &program) {
  auto file = object::ObjectFile::createObjectFile(path);
  if (!file)
    return file.takeError();
  for (object::ELFSectionRef section : file->getBinary()->sections()) {
    if (expectedToOptional(section.getName()) !=
        program.getWeightsSection().name)
      continue;
    std::error_code error;
    raw_fd_ostream os(path, error, sys::fs::CD_OpenExisting, sys::fs::FA_Write,
                      sys::fs::OF_None);
    if (!error) {
      os.seek(section.getOffset());
      os.write(program.weights.data(), program.weights.size());
      os.close();
      error = os.error();
      os.clear_error();
    }
    return error ? createStringError("cannot write the weights: " +
                                     error.message())
                 : Error::success();
  }
  return createStringError("linking left no room for the weights");
}

Error compiler::link(ArrayRef<std::string> code, const Program &program,
                     OutputFiles &files, const std::string &output) {
  std::vector<std::string> command = {program.isWasm() ? "wasm-ld" : "ld.lld",
                                      "--threads=1", "--fatal-warnings", "-o",
                                      output};
  Error errors = Error::success();
  auto addInput = [&](StringRef name, ArrayRef<StringRef> pieces) {
    if (auto path = files.addScratch(name, pieces))
      command.push_back(*path);
    else
      errors = joinErrors(std::move(errors), path.takeError());
  };
  auto addLibrary = [&](StringRef name, StringRef extension) {
    std::string file =
        (name + "-" + getArchitectureName(program.target) + extension).str();
    addInput(file, getRuntimeFile(file));
  };

  for (auto [i, part] : enumerate(code))
    addInput("code" + std::to_string(i) + ".o", StringRef(part));
  bool relocatable = program.emit == EmitKind::Object;
  // lld would hold two more copies of the weights, so it only leaves room.
  size_t linked = program.weights.size();
  if (relocatable)
    command.emplace_back("-r");
  else if (!program.isWasm())
    linked = std::min(linked, weightsAlignment);
  if (program.isWasm()) {
    if (!relocatable) {
      // With the stack first, overflowing it traps instead of changing weights.
      append_values(command, "--no-entry", "--export=__heap_base",
                    "--strip-all",
                    "--keep-section=" + std::string(runtime::descriptionName),
                    "--stack-first", "-zstack-size=1048576");
      addLibrary("libm", ".o");
    }
    for (const auto &section : program.sections)
      command.push_back("--keep-section=" + section.first);
    // The ES module records what the host program asks of the device.
    if (program.target.webgpu)
      command.emplace_back("--import-undefined");
    if (program.wasmThreads) {
      // libm was built without atomics, and keeps no state that needs them.
      append_values(command, "--shared-memory", "--import-memory",
                    "--export-memory", "--no-check-features",
                    "--export=__stack_pointer",
                    "--max-memory=" + std::to_string(sharedPages << 16));
    }
  } else {
    addInput("weights.o", {createWeightsHeader(program, linked),
                           {program.weights.data(), linked}});
    if (!relocatable) {
      append_values(command, "-shared", "--no-undefined", "-Bsymbolic", "-znow",
                    "--eh-frame-hdr", "--as-needed");
      if (!program.soname.empty())
        command.push_back("--soname=" + program.soname);
      addInput("runtime.o", getRuntimeFile(program.getRuntimeName() + ".o"));
      for (StringRef suffix : exportSuffixes)
        command.push_back(("--defsym=" + program.description.name + suffix +
                           "=" + exportPrefix + suffix)
                              .str());
      addLibrary("libm", ".so");
      addLibrary("libc", ".so");
      // Last, the weights push nothing out of the reach of 32-bit offsets.
      command.emplace_back("-T");
      StringRef weights = program.getWeightsSection().name;
      addInput("script", {"SECTIONS { ", weights, " : { *(", weights, ") . += ",
                          std::to_string(program.weights.size() - linked),
                          "; } } INSERT AFTER .bss"});
    }
  }
  if (errors)
    return errors;
  if (Error error = runLinker(command))
    return error;
  return linked < program.weights.size() ? fillWeights(output, program)
                                         : Error::success();
}
