//===- Dim.cpp - Symbolic extents -----------------------------------------===//

#include "Dim.h"

#include "Model.h"
#include "nn/Support/Tensors.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace mlir::nn::importer {

using Kind = Atom::Kind;

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
/// Polynomials stop expanding at these sizes.
constexpr size_t kMaxTerms = 32;
constexpr size_t kMaxDegree = 32;

// Values wrap around, as int64 tensors do. Bounds saturate.

static int64_t wrapAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}

static int64_t wrapMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
}

static bool isInfinite(int64_t bound) { return bound == kMin || bound == kMax; }

static int64_t saturatingMul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a && b &&
      (isInfinite(a) || isInfinite(b) || llvm::MulOverflow(a, b, result)))
    return (a < 0) == (b < 0) ? kMax : kMin;
  return result;
}

/// Adds two bounds, of which `infinity` is the one that says nothing.
static int64_t saturatingAdd(int64_t a, int64_t b, int64_t infinity) {
  int64_t result = 0;
  if (a == infinity || b == infinity || llvm::AddOverflow(a, b, result))
    return infinity;
  return result;
}

static Interval add(Interval a, Interval b) {
  return {saturatingAdd(a.low, b.low, kMin),
          saturatingAdd(a.high, b.high, kMax)};
}

static Interval multiply(Interval a, Interval b) {
  auto [low, high] = std::minmax(
      {saturatingMul(a.low, b.low), saturatingMul(a.low, b.high),
       saturatingMul(a.high, b.low), saturatingMul(a.high, b.high)});
  return {low, high};
}

static Interval unite(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

static bool isOlder(const Atom *a, const Atom *b) { return a->age < b->age; }

static bool precedes(const Dim::Term &a, const Dim::Term &b) {
  if (a.factors == b.factors)
    return a.coefficient < b.coefficient;
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(),
                                      b.factors.begin(), b.factors.end(),
                                      isOlder);
}

/// Returns an atom of `operands`, at least one of which is not constant.
static Dim makeAtom(Kind kind, std::vector<Dim> operands, Interval bounds) {
  DimContext *context = nullptr;
  for (const Dim &operand : operands)
    if (!context)
      context = operand.getContext();
  return context->get(kind, std::move(operands), bounds);
}

static Dim makeCommutativeAtom(Kind kind, std::vector<Dim> operands,
                               Interval bounds) {
  llvm::sort(operands, Dim::Order());
  operands.erase(llvm::unique(operands), operands.end());
  return makeAtom(kind, std::move(operands), bounds);
}

//===----------------------------------------------------------------------===//
// Polynomials
//===----------------------------------------------------------------------===//

Dim::Dim(std::vector<Term> unsorted, int64_t offset) : offset(offset) {
  llvm::sort(unsorted, precedes);
  for (Term &term : unsorted) {
    if (term.factors.empty())
      this->offset = wrapAdd(this->offset, term.coefficient);
    else if (!terms.empty() && terms.back().factors == term.factors)
      terms.back().coefficient =
          wrapAdd(terms.back().coefficient, term.coefficient);
    else
      terms.push_back(std::move(term));
  }
  llvm::erase_if(terms, [](const Term &term) { return term.coefficient == 0; });
}

const Atom *Dim::getAtom() const {
  bool isAtom = offset == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                terms[0].factors.size() == 1;
  return isAtom ? terms[0].factors[0] : nullptr;
}

DimContext *Dim::getContext() const {
  return terms.empty() ? nullptr : terms[0].factors[0]->context;
}

Interval Dim::getBounds() const {
  Interval sum{offset, offset};
  for (const Term &term : terms) {
    Interval bounds{term.coefficient, term.coefficient};
    for (const Atom *factor : term.factors)
      bounds = multiply(bounds, factor->bounds);
    sum = add(sum, bounds);
  }
  return terms.empty() ? sum : getContext()->refine(*this, sum);
}

bool Dim::dependsOnLoop() const {
  return llvm::any_of(terms, [](const Term &term) {
    return llvm::any_of(term.factors,
                        [](const Atom *atom) { return atom->dependsOnLoop; });
  });
}

bool Dim::dependsOnData() const {
  return llvm::any_of(terms, [](const Term &term) {
    return llvm::any_of(term.factors, std::mem_fn(&Atom::dependsOnData));
  });
}

bool Dim::isLocalTo(Region &region) const {
  llvm::SetVector<const Atom *> atoms;
  auto add = [&](const Dim &dim) {
    for (const Term &term : dim.terms)
      atoms.insert_range(term.factors);
  };
  add(*this);
  for (size_t i = 0; i < atoms.size(); ++i) {
    Value value = atoms[i]->value;
    if (value && region.isAncestor(value.getParentRegion()))
      return true;
    llvm::for_each(atoms[i]->operands, add);
  }
  return false;
}

bool Dim::Order::operator()(const Dim &a, const Dim &b) const {
  if (a.offset != b.offset)
    return a.offset < b.offset;
  return std::lexicographical_compare(a.terms.begin(), a.terms.end(),
                                      b.terms.begin(), b.terms.end(), precedes);
}

bool operator==(const Dim &a, const Dim &b) {
  return !Dim::Order()(a, b) && !Dim::Order()(b, a);
}

Dim operator+(const Dim &a, const Dim &b) {
  std::vector<Dim::Term> terms = a.terms;
  llvm::append_range(terms, b.terms);
  Dim sum(std::move(terms), wrapAdd(a.offset, b.offset));
  if (sum.terms.size() > kMaxTerms)
    return makeAtom(Kind::Sum, {a, b}, add(a.getBounds(), b.getBounds()));
  return sum;
}

Dim operator*(const Dim &a, const Dim &b) {
  auto allTerms = [](const Dim &dim) {
    std::vector<Dim::Term> terms = dim.terms;
    terms.push_back({{}, dim.offset});
    return terms;
  };
  std::vector<Dim::Term> terms;
  for (const Dim::Term &x : allTerms(a)) {
    for (const Dim::Term &y : allTerms(b)) {
      Dim::Term &term = terms.emplace_back();
      term.coefficient = wrapMul(x.coefficient, y.coefficient);
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(),
                 y.factors.end(), std::back_inserter(term.factors), isOlder);
    }
  }
  Dim result(std::move(terms), 0);
  if (result.terms.size() > kMaxTerms ||
      llvm::any_of(result.terms, [](const Dim::Term &term) {
        return term.factors.size() > kMaxDegree;
      }))
    return makeAtom(Kind::Product, {a, b},
                    multiply(a.getBounds(), b.getBounds()));
  return result;
}

Dim product(ArrayRef<Dim> dims) {
  Dim result = 1;
  for (const Dim &dim : dims)
    result = result * dim;
  return result;
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

/// Divides one term by another, if that leaves nothing over.
static std::optional<Dim::Term> divideExactly(const Dim::Term &a,
                                              const Dim::Term &b) {
  if (a.coefficient == kMin || a.coefficient % b.coefficient != 0 ||
      !std::includes(a.factors.begin(), a.factors.end(), b.factors.begin(),
                     b.factors.end(), isOlder))
    return std::nullopt;
  Dim::Term quotient{{}, a.coefficient / b.coefficient};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(),
                      b.factors.end(), std::back_inserter(quotient.factors),
                      isOlder);
  return quotient;
}

static Interval getQuotientBounds(Interval a, Interval b) {
  if (b.low < 0)
    return {};
  if (b.low != b.high)
    return {std::min<int64_t>(a.low, 0), std::max<int64_t>(a.high, 0)};
  auto divide = [&](int64_t bound) {
    return isInfinite(bound) || b.low == 0
               ? bound
               : llvm::divideFloorSigned(bound, b.low);
  };
  return {divide(a.low), divide(a.high)};
}

Dim floorDiv(const Dim &a, const Dim &b) {
  std::optional<int64_t> divisor = b.getConstant();
  if (divisor == 0)
    return 0;
  if (divisor == -1)
    return -a;
  if (divisor && a.terms.empty())
    return llvm::divideFloorSigned(a.offset, *divisor);

  // Long division, by the term of the highest degree.
  Dim::Term leading{{}, b.offset};
  for (const Dim::Term &term : b.terms)
    if (term.factors.size() >= leading.factors.size())
      leading = term;
  Dim quotient = 0, rest = a;
  for (size_t step = 0; step < kMaxTerms; ++step) {
    std::optional<Dim::Term> part;
    for (const Dim::Term &term : rest.terms)
      if (!part)
        part = divideExactly(term, leading);
    if (!part)
      break;
    Dim multiple({*part}, 0);
    quotient = quotient + multiple;
    rest = rest - multiple * b;
  }
  if (divisor) {
    Dim whole = llvm::divideFloorSigned(rest.offset, *divisor);
    quotient = quotient + whole;
    rest = rest - whole * b;
    if (rest.terms.empty())
      return quotient;
  } else if (rest == 0) {
    return quotient;
  } else {
    quotient = 0;
    rest = a;
  }
  return quotient +
         makeAtom(Kind::FloorDiv, {rest, b},
                  getQuotientBounds(rest.getBounds(), b.getBounds()));
}

Dim ceilDiv(const Dim &a, const Dim &b) {
  if (b.getConstant() && b.getOffset() > 0 && !a.getConstant())
    return floorDiv(a + b - 1, b);
  return -floorDiv(-a, b);
}

Dim truncDiv(const Dim &a, const Dim &b) {
  if (a.getConstant() && b.getConstant() && b != 0 && b != -1)
    return a.getOffset() / b.getOffset();
  return selectOf(isEqual(isLess(a, 0), isLess(b, 0)), floorDiv(a, b),
                  ceilDiv(a, b));
}

//===----------------------------------------------------------------------===//
// Comparison
//===----------------------------------------------------------------------===//

/// Whether a + gap <= b is certain, for a gap of 0 or 1.
static bool isAtMost(const Dim &a, const Dim &b, int64_t gap = 0) {
  Interval x = a.getBounds(), y = b.getBounds();
  if (gap ? x.high < y.low : x.high <= y.low)
    return true;
  // Exporters write the int64 limits for "no bound"; subtracting those wraps.
  auto isModerate = [](const Dim &dim) {
    return dim.getOffset() > kMin / 2 && dim.getOffset() < kMax / 2;
  };
  if (isModerate(a) && isModerate(b) && (b - a).getBounds().low >= gap)
    return true;
  const Atom *lower = a.getAtom(), *upper = b.getAtom();
  return gap == 0 && ((lower && lower->kind == Kind::Min &&
                       llvm::is_contained(lower->operands, b)) ||
                      (upper && upper->kind == Kind::Max &&
                       llvm::is_contained(upper->operands, a)));
}

Dim minOf(const Dim &a, const Dim &b) {
  if (isAtMost(a, b))
    return a;
  if (isAtMost(b, a))
    return b;
  Interval x = a.getBounds(), y = b.getBounds();
  return makeCommutativeAtom(
      Kind::Min, {a, b}, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim maxOf(const Dim &a, const Dim &b) {
  if (isAtMost(a, b))
    return b;
  if (isAtMost(b, a))
    return a;
  Interval x = a.getBounds(), y = b.getBounds();
  return makeCommutativeAtom(
      Kind::Max, {a, b}, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim isLess(const Dim &a, const Dim &b) {
  if (isAtMost(a, b, 1))
    return 1;
  if (isAtMost(b, a))
    return 0;
  return makeAtom(Kind::Less, {a, b}, {0, 1});
}

Dim isEqual(const Dim &a, const Dim &b) {
  if (a == b)
    return 1;
  if (isAtMost(a, b, 1) || isAtMost(b, a, 1))
    return 0;
  return makeCommutativeAtom(Kind::Equal, {a, b}, {0, 1});
}

Dim selectOf(const Dim &condition, const Dim &ifTrue, const Dim &ifFalse) {
  if (std::optional<int64_t> known = condition.getConstant())
    return *known ? ifTrue : ifFalse;
  if (ifTrue == ifFalse)
    return ifTrue;
  return makeAtom(Kind::Select, {condition, ifTrue, ifFalse},
                  unite(ifTrue.getBounds(), ifFalse.getBounds()));
}

//===----------------------------------------------------------------------===//
// Broadcasting
//===----------------------------------------------------------------------===//

bool mayStretch(const Dim &from, const Dim &to) {
  if (from == to || isEqual(from, 1) == 0)
    return false;
  // A table of positions cut to the sequence's length, min(length, 512), is 1
  // only if the length is.
  const Atom *atom = from.getAtom();
  return !atom || atom->kind != Kind::Min ||
         llvm::any_of(atom->operands, [&](const Dim &operand) {
           return operand != to && operand.getBounds().low <= 1;
         });
}

Dim broadcastOf(const Dim &a, const Dim &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  if (a.getConstant() || b.getConstant())
    return a.getConstant() ? a : b;
  // An extent that cannot be 1 is the result, whatever the other is.
  for (const Dim &dim : {a, b})
    if (isEqual(dim, 1) == 0)
      return dim;
  if (!mayStretch(b, a))
    return a;
  if (!mayStretch(a, b))
    return b;
  std::vector<Dim> operands;
  for (const Dim &dim : {a, b}) {
    const Atom *atom = dim.getAtom();
    if (atom && atom->kind == Kind::Broadcast &&
        atom->operands.size() < kMaxTerms)
      llvm::append_range(operands, atom->operands);
    else
      operands.push_back(dim);
  }
  return makeCommutativeAtom(Kind::Broadcast, std::move(operands),
                             unite(a.getBounds(), b.getBounds()));
}

//===----------------------------------------------------------------------===//
// DimContext
//===----------------------------------------------------------------------===//

bool DimContext::KeyOrder::operator()(const Key &a, const Key &b) const {
  if (a.first != b.first)
    return a.first < b.first;
  return std::lexicographical_compare(a.second.begin(), a.second.end(),
                                      b.second.begin(), b.second.end(),
                                      Dim::Order());
}

Dim DimContext::makeUnknown(Kind kind, Interval bounds, Value value,
                            int64_t axis, bool dependsOnLoop) {
  return Dim(atoms.emplace_back(Atom{kind,
                                     {},
                                     bounds,
                                     value,
                                     axis,
                                     this,
                                     atoms.size(),
                                     dependsOnLoop,
                                     kind == Kind::Element}));
}

Dim DimContext::makeExtent(Value tensor, int64_t axis) {
  return makeUnknown(Kind::Extent, {0, kMaxElements}, tensor, axis);
}

Dim DimContext::makeCounter(Value index, bool loopKeepsShapes) {
  return makeUnknown(Kind::Counter, {0, kMax}, index, 0, loopKeepsShapes);
}

Dim DimContext::makeElement(Value tensor, int64_t position) {
  return makeUnknown(Kind::Element,
                     isBoolTensor(tensor.getType()) ? Interval{0, 1}
                                                    : Interval(),
                     tensor, position);
}

Dim DimContext::get(Kind kind, std::vector<Dim> operands, Interval bounds) {
  if (bounds.low == bounds.high && !isInfinite(bounds.low))
    return bounds.low;
  const Atom *&atom = unique[{kind, operands}];
  if (!atom) {
    bool inLoop = llvm::any_of(operands, std::mem_fn(&Dim::dependsOnLoop));
    bool ofData = llvm::any_of(operands, std::mem_fn(&Dim::dependsOnData));
    atom = &atoms.emplace_back(Atom{kind, std::move(operands), bounds, Value(),
                                    0, this, atoms.size(), inLoop, ofData});
  }
  return Dim(*atom);
}

void DimContext::assumeNonNegative(const Dim &dim) {
  if (dim.getConstant() || dim.getBounds().low >= 0)
    return;
  lowerBounds[dim - dim.getOffset()] = saturatingMul(dim.getOffset(), -1);
}

Interval DimContext::refine(const Dim &dim, Interval bounds) const {
  auto fact = lowerBounds.find(dim - dim.getOffset());
  if (fact != lowerBounds.end())
    bounds.low = std::max(bounds.low,
                          saturatingAdd(fact->second, dim.getOffset(), kMin));
  return bounds;
}

} // namespace mlir::nn::importer
