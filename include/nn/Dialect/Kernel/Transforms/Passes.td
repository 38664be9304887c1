#ifndef NN_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define NN_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "nn/Dialect/Kernel/IR/KernelPass.td"

def SetTargetPass : Kernel_Pass<"set-target"> {
  let summary = "Say what the module is compiled for";
  let description = [{
    Puts an `#nnk.target` on the module. A module that has one keeps it, and it
    is an error to ask for another.
  }];
  let options = [
    Option<"targetName", "target", "std::string", "",
           "As for nn-compile; by default the module's, or else native">,
    Option<"cpu", "cpu", "std::string", "", "An LLVM processor name">,
    Option<"precision", "precision", "std::string", "",
           "As for nn-compile; by default the module's, or else f32">];
}

def NormalizePass : Kernel_Pass<"normalize"> {
  let summary = "Rewrite computation on tensors as linalg.generic ops";
  let description = [{
    A reduction becomes a parallel op with loops in its body, so that it
    vectorizes across results and takes a fused tail. Long sums in such loops
    are added in blocks.
  }];
  let options = [Option<"keepRows", "keep-rows", "bool", "true",
                        "Leave reductions along memory as they are">];
}

def FusePass : Kernel_Pass<"fuse"> {
  let summary = "Fuse elementwise ops with each other and into contractions";
}

def FormKernelsPass : Kernel_Pass<"form-kernels"> {
  let summary = "Put all computation into nnk.kernel ops";
  let description = [{
    A reduction along rows shares its kernel with the ops that follow it on the
    same rows. Every other op gets its own. After bufferization, so do the
    copies that this added, and the loops that write one element at a time.
  }];
  let options = [Option<"groupRows", "group-rows", "bool", "true",
                        "Let ops on the same rows share a kernel">];
}

def TileAndFusePass : Kernel_Pass<"tile-and-fuse"> {
  let summary = "Apply the tiling that a kernel states";
  let description = [{
    The kernel's op becomes an `scf.forall` over tiles, and the kernels that
    produce its operands join it. This pass chooses nothing: a tiling that
    cannot be applied is an error.
  }];
}

#endif // NN_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
