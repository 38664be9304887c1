// Kernels, from the region that groups some ops to the function that runs them.

#ifndef NN_DIALECT_KERNEL_IR_REGIONOPS_TD
#define NN_DIALECT_KERNEL_IR_REGIONOPS_TD

include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn/Dialect/Kernel/IR/KernelAttrs.td"

def Kernel_KernelOp : Kernel_Op<"kernel",
    [RecursiveMemoryEffects, NoRegionArguments,
     SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "computation that the host starts with one call";
  let description = [{
    Holds one op that computes, one serial loop, or after `tiling` is applied,
    one loop over tiles.

    With `rows`, it holds several `linalg.generic` ops that share that many
    leading loops. Each row, one iteration of those loops, depends on no other
    row, so all the ops finish one row before they start the next.

    On a GPU it may hold steps: a loop of contractions whose rows depend on no
    other row. Each takes all of a row's sums before it runs the row's tail, so
    it may write the buffer that it multiplies.

    `flops` is for the profiler.
  }];
  let arguments = (ins Index:$flops,
      OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$row_rank,
      OptionalAttr<Kernel_TilingAttr>:$tiling);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `flops` $flops (`rows` $row_rank^)? (`tiling` qualified($tiling)^)?
    attr-dict-with-keyword $region (`->` type($results)^)?
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The last op in it that computes. Null if there is none.
    ::mlir::Operation *getRoot();
  }];
}

def Kernel_FuncOp : Kernel_Op<"func",
    [AffineScope, AutomaticAllocationScope, FunctionOpInterface,
     HasParent<"::mlir::ModuleOp">, IsolatedFromAbove]> {
  let summary = "an outlined kernel";
  let description = [{
    A function of buffers and scalars. The buffers that it writes are marked
    `nnk.written`, and overlap no other argument. `row_rank` is the `rows` of
    the kernel that it was.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
      TypeAttrOf<FunctionType>:$function_type,
      OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$row_rank,
      OptionalAttr<DictArrayAttr>:$arg_attrs,
      OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region MinSizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kWrittenAttr = "nnk.written";

    bool isWritten(::mlir::BlockArgument buffer) {
      return bool(getArgAttr(buffer.getArgNumber(), kWrittenAttr));
    }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() {
      return getFunctionType().getInputs();
    }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() {
      return getFunctionType().getResults();
    }
    ::mlir::Region *getCallableRegion() { return &getBody(); }
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, ReturnLike,
    ParentOneOf<["ContractOp", "KernelOp", "ParallelOp", "WinogradOutputOp"]>]> {
  let summary = "ends a tail, a kernel or a parallel region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let builders = [OpBuilder<(ins), [{ (void)$_state; }]>];
}

def Kernel_ReturnOp : Kernel_Op<"return",
    [Pure, Terminator, ParentOneOf<["FuncOp", "HostOp"]>]> {
  let summary = "ends a kernel's or the host's function";
  let assemblyFormat = "attr-dict";
}

def Kernel_ParallelOp : Kernel_Op<"parallel",
    [RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "independent tasks that threads may share";
  let description = [{
    Runs the region on ranges [begin, end) that together cover [0, count).
    `cycles` estimates the time of all tasks on one core, which decides whether
    sharing them pays.
  }];
  let arguments = (ins Index:$count, Index:$cycles);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count `cycles` $cycles $region attr-dict";
  let hasVerifier = 1;
}

def Kernel_ScratchOp : Kernel_Op<"scratch"> {
  let summary = "a buffer on the stack of the thread that runs it";
  let description = [{
    It lasts until its function or parallel region ends, which may have 256 KB
    in all.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$bytes);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Creates one at the top of the function or parallel region that `b` is in.
    static ScratchOp createAtTop(::mlir::OpBuilder &b, ::mlir::Location loc,
                                 int64_t bytes);
  }];
}

def Kernel_ZerosOp : Kernel_Op<"zeros", [Pure]> {
  let summary = "a read-only buffer of zeros, which stands in for padding";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def Kernel_PartsOp : Kernel_Op<"parts", [Pure]> {
  let summary = "a buffer on the GPU for the parts of sums, which lasts for one kernel";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$bytes);
  let results = (outs Kernel_Buffer:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def Kernel_FitsOp : Kernel_Op<"fits", [Pure]> {
  let summary = "whether the device can run one of this kernel's launches";
  let description = [{
    That is the one whose `nnk.variant` is `variant`. A device must be able to
    run all launches that are not asked about.
  }];
  let arguments = (ins StrAttr:$variant);
  let results = (outs I1:$result);
  let assemblyFormat = "$variant attr-dict";
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "a `gpu.barrier` that also orders accesses to buffers";
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

#endif // NN_DIALECT_KERNEL_IR_REGIONOPS_TD
