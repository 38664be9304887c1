// The host program, and the memory that it hands to kernels.

#ifndef NN_DIALECT_KERNEL_IR_HOSTOPS_TD
#define NN_DIALECT_KERNEL_IR_HOSTOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn/Dialect/Kernel/IR/KernelAttrs.td"

def Kernel_HostOp : Kernel_Op<"host",
    [AffineScope, HasParent<"::mlir::ModuleOp">, IsolatedFromAbove,
     NoRegionArguments, Symbol]> {
  let summary = "an entry point of the artifact, or a part of one";
  let description = [{
    The `shapes` function checks the input extents, and reports the output
    extents and the workspace's size. The `run` function calls the kernels. A
    `part` is called by a function of its kind, and sees what that sees.
  }];
  let arguments = (ins Kernel_HostKind:$kind, SymbolNameAttr:$sym_name,
                       UnitAttr:$part);
  let regions = (region MinSizedRegion<1>:$body);
  let assemblyFormat = "$kind $sym_name (`part` $part^)? attr-dict-with-keyword $body";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// What the runtime calls an entry point.
    static ::llvm::StringRef getEntryName(HostKind kind);
    /// Null if `module` has no such entry point.
    static HostOp find(::mlir::Operation *module, HostKind kind);
    /// The same, after an error. The function must be of one block.
    static HostOp require(::mlir::Operation *module, HostKind kind);

    ::mlir::Block &front() { return getBody().front(); }
  }];
}

def Kernel_CallOp : Kernel_Op<"call",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a part of the host's function, and fails if that does";
  let arguments = (ins FlatSymbolRefAttr:$callee);
  let assemblyFormat = "$callee attr-dict";
}

def Kernel_DispatchOp : Kernel_Op<"dispatch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs an outlined kernel";
  let description = [{
    The kernel is an `nnk.func`. `flops` is for the profiler.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$arguments,
                       Index:$flops);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` `flops` $flops attr-dict (`:` type($arguments)^)?
  }];
  let extraClassDeclaration = [{
    /// What profiles and reports call it: its node's name, or its kernel's.
    StringAttr getSiteName() {
      auto name = getLoc()->findInstanceOf<NameLoc>();
      return name ? name.getName() : getKernelAttr().getAttr();
    }
  }];
}

def Kernel_BaseOp : Kernel_Op<"base", [Pure]> {
  let summary = "a buffer that the caller or the artifact provides";
  let arguments = (ins Kernel_BaseKind:$kind,
                       DefaultValuedAttr<I64Attr, "0">:$position);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$kind ($position^)? attr-dict";
  let hasVerifier = 1;
}

def Kernel_InputDimOp : Kernel_Op<"input_dim", [Pure]> {
  let summary = "one of the extents of all inputs, concatenated";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$position);
  let results = (outs Index:$result);
  let assemblyFormat = "$position attr-dict";
  let hasVerifier = 1;
}

def Kernel_ShapesOp : Kernel_Op<"shapes", [AttrSizedOperandSegments]> {
  let summary = "reports every output extent, and the workspace's size once it is planned";
  let description = [{
    For an extent that depends on data, it reports a bound, or else -1.
  }];
  let arguments = (ins Variadic<Index>:$outputDims, Optional<Index>:$workspaceBytes);
  let assemblyFormat = "`[` $outputDims `]` (`workspace` $workspaceBytes^)? attr-dict";
  let hasVerifier = 1;
}

def Kernel_AllocOp : Kernel_Op<"alloc", [HasParent<"HostOp">]> {
  let summary = "a temporary buffer, until the arena is planned";
  let arguments = (ins Variadic<Index>:$dims,
                       ConfinedAttr<I64Attr, [IntPositive]>:$element_bytes);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "`[` $dims `]` `x` $element_bytes attr-dict";
}

def Kernel_ReserveOp : Kernel_Op<"reserve"> {
  let summary = "a temporary buffer whose size has no bound";
  let description = [{
    Makes a slot of the call's heap large enough, and gives its memory. What the
    slot held stays at its start, but may move, which ends the use of earlier
    results. The call fails if the heap is past its limit.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$slot,
                       Index:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$slot `,` $bytes attr-dict";
  let hasVerifier = 1;
}

def Kernel_ReleaseOp : Kernel_Op<"release"> {
  let summary = "empties a slot of the call's heap, as the call's end does";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$slot);
  let assemblyFormat = "$slot attr-dict";
  let hasVerifier = 1;
}

def Kernel_ReportOp : Kernel_Op<"report", [AttrSizedOperandSegments]> {
  let summary = "gives the extents of an output that depend on data";
  let description = [{
    For those extents, `nnk.shapes` gave bounds, or else -1. In that case the
    caller has no buffer for the output, and gets a copy of `contents`.
  }];
  let arguments = (ins I64Attr:$position, Variadic<Index>:$dims,
                       Optional<Kernel_Buffer>:$contents);
  let assemblyFormat = "$position `[` $dims `]` (`from` $contents^)? attr-dict";
  let hasVerifier = 1;
}

def Kernel_SeedOp : Kernel_Op<"seed", [Pure]> {
  let summary = "the seed of the call";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Kernel_ConstantOp : Kernel_Op<"constant", [Pure, HasParent<"HostOp">]> {
  let summary = "a constant buffer, until the weights are laid out";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "attr-dict $value";
}

def Kernel_WeightsOp : Kernel_Op<"weights", [HasParent<"::mlir::ModuleOp">]> {
  let summary = "all constants, as the bytes that `nnk.base weights` points at";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
  let hasVerifier = 1;
}

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure]> {
  let summary = "the buffer that starts some bytes into another";
  let arguments = (ins Kernel_Buffer:$buffer, Index:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$buffer `,` $bytes attr-dict";
  let hasFolder = 1;
}

def Kernel_DifferOp : Kernel_Op<"differ", [Pure]> {
  let summary = "whether two buffers start at different addresses";
  let arguments = (ins Kernel_Buffer:$lhs, Kernel_Buffer:$rhs);
  let results = (outs I1:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict";
}

def Kernel_ViewOp : Kernel_Op<"view", [Pure]> {
  let summary = "a buffer seen as a dense row-major memref";
  let description = [{
    Takes one operand for each dynamic extent. A `memref<?xT>` may go without,
    for code that does its own addressing. An i1 occupies one byte.
  }];
  let arguments = (ins Kernel_Buffer:$buffer, Variadic<Index>:$dynamicSizes);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$buffer `[` $dynamicSizes `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

#endif // NN_DIALECT_KERNEL_IR_HOSTOPS_TD
