//! The table of target-independent ops. Numbers are stored, so a row never changes its own.
//!
//! Each summary begins with the node's inputs. An op with several results has the mode `tuple`; if it takes memory,
//! its Proj 0 is the memory after it. A fragile node that fails without a Try has undefined behaviour, but for a Call,
//! whose exception passes to the caller.

use super::{Arity, AttrKind, Op, OpFlags, OpInfo, Pin};

macro_rules! ops {
    ($(#[doc = $summary:literal] $number:literal $constant:ident $name:literal
        $pin:ident $arity:ident $first:literal $attr:ident [$($flag:ident)*];)*) => {
        impl Op {
            $(#[doc = $summary] pub const $constant: Op = Op($number);)*
        }

        pub(super) const TABLE: &[OpInfo] = &[$(OpInfo {
            summary: $summary.trim_ascii(),
            flags: OpFlags::empty()$(.union(OpFlags::$flag))*,
            first_operand: $first,
            attr: AttrKind::$attr,
            ..OpInfo::new(Op::$constant, $name, Pin::$pin, Arity::$arity)
        }),*];
    };
}

ops! {
    /// `()`: a control edge that is never taken, or a value from code that never runs.
    0 BAD "Bad" Floats Zero 0 None [CONSTLIKE];
    /// `(edges...)`: a basic block. Its phis have one input for each edge. After selection its number is how often it runs in 1,024 calls.
    1 BLOCK "Block" Pinned Dynamic 0 Number [LABELED KEEP];
    /// `()`: the function's entry. Proj 0 is memory and Proj 1 the first parameter.
    2 START "Start" Pinned Zero 0 None [];
    /// `(kept...)`: holds nodes that nothing else uses, and a block of each endless loop.
    3 END "End" Pinned Dynamic 0 None [];
    /// `()`: stands for the node that took its place. Reading a graph looks through it.
    4 ID "Id" Floats Any 0 None [];
    /// `(values...)`: the value for the edge by which its block was entered. A phi of spill slots has a number, like a Spill.
    5 PHI "Phi" Pinned Dynamic 0 Number [LABELED];
    /// `(tuple)`: one result or successor edge of a node, in whose block it lives.
    6 PROJ "Proj" Pinned Unary 0 Number [];
    /// `()`: the memory input of a node that depends on no memory state and cannot trap.
    7 NO_MEM "NoMem" Floats Zero 0 None [CONSTLIKE];
    /// `()`: any value, and perhaps another at each use.
    8 UNDEF "Undef" Floats Zero 0 None [CONSTLIKE];

    /// `(memory)`: goes to its one successor.
    16 JMP "Jmp" Pinned Zero 1 None [CFOPCODE];
    /// `(memory, bool)`: takes Proj 1 if true and Proj 0 if false.
    17 COND "Cond" Pinned Unary 1 Expectation [CFOPCODE FORKING];
    /// `(memory, integer)`: takes the Proj of the matching case, or Proj 0.
    18 SWITCH "Switch" Pinned Unary 1 Detail [CFOPCODE FORKING];
    /// `(memory, address)`: takes the Proj whose number is the label's. A function has at most one. Its cases, if any, only give the labels' chances.
    19 IJMP "IJmp" Pinned Unary 1 Detail [CFOPCODE FORKING];
    /// `(memory, fragile)`: takes Proj 1 if its block's last effect failed, else Proj 0. On the exception edge of a call, Proj 2 is the exception and Proj 3 its selector.
    20 TRY "Try" Pinned Unary 1 Detail [CFOPCODE FORKING];
    /// `(memory, asm)`: takes Proj 0 if its block's last effect, an Asm, fell through, and Proj 1 for its first label.
    21 ASM_GOTO "AsmGoto" Pinned Unary 1 None [CFOPCODE FORKING];
    /// `(memory, results...)`: leaves the function.
    22 RETURN "Return" Pinned Variable 1 None [CFOPCODE];
    /// `(memory)`: is never reached, though what comes before it may be.
    23 UNREACHABLE "Unreachable" Pinned Zero 1 None [CFOPCODE];
    /// `(memory, exception)`: goes on unwinding.
    24 RESUME "Resume" Pinned Unary 1 None [CFOPCODE IP_CFOPCODE];
    /// `(memory, callee, arguments...)`: leaves the function by jumping to another.
    25 TAIL_CALL "TailCall" Pinned Variable 1 Call [CFOPCODE IP_CFOPCODE LABELED];

    /// `()`: a constant of any data mode. A vector of more than 128 bits repeats its 128.
    32 CONST "Const" Floats Zero 0 Constant [CONSTLIKE];
    /// `()`: a symbol's address in this thread, or a type's size, alignment or field offset.
    33 SYM_CONST "SymConst" Floats Zero 0 Symbolic [CONSTLIKE];
    /// `()`: the address of a stack variable of its own. It lives in the entry block.
    34 LOCAL "Local" Pinned Zero 0 Storage [];
    /// `()`: the selector that an exception of this type (without a symbol, of any type) arrives with.
    35 TYPE_ID "TypeId" Floats Zero 0 Symbol [CONSTLIKE];
    /// `()`: the frame pointer of this function, or of the caller that many levels up.
    36 FRAME_ADDRESS "FrameAddress" Pinned Zero 0 Number [];
    /// `()`: the return address of this function, or of the caller that many levels up.
    37 RETURN_ADDRESS "ReturnAddress" Pinned Zero 0 Number [];

    /// `(a, b)`: integer sum, lane by lane on vectors, as is all arithmetic.
    48 ADD "Add" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: integer difference.
    49 SUB "Sub" Floats Binary 0 None [];
    /// `(a, b)`: the low half of the product.
    50 MUL "Mul" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: the high half of the signed product of scalars up to 64 bits.
    51 MUL_HIGH "MulHigh" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: the high half of the unsigned product of scalars up to 64 bits.
    52 UMUL_HIGH "UMulHigh" Floats Binary 0 None [COMMUTATIVE];
    /// `(memory, a, b)`: signed scalar quotient, rounded to zero. Fails on zero and on overflow.
    53 DIV "Div" ExcPinned Binary 1 None [FRAGILE];
    /// `(memory, a, b)`: unsigned scalar quotient. Fails on zero.
    54 UDIV "UDiv" ExcPinned Binary 1 None [FRAGILE];
    /// `(memory, a, b)`: the remainder of Div.
    55 REM "Rem" ExcPinned Binary 1 None [FRAGILE];
    /// `(memory, a, b)`: the remainder of UDiv.
    56 UREM "URem" ExcPinned Binary 1 None [FRAGILE];
    /// `(a)`: integer negation.
    57 NEG "Neg" Floats Unary 0 None [];
    /// `(a, b)`: bitwise and, of booleans too.
    58 AND "And" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: bitwise or, of booleans too.
    59 OR "Or" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: bitwise exclusive or, of booleans too.
    60 XOR "Xor" Floats Binary 0 None [COMMUTATIVE];
    /// `(a)`: bitwise complement, of booleans too.
    61 NOT "Not" Floats Unary 0 None [];
    /// `(a, count)`: left shift; poison from the width on. The count has a's mode; a vector may also take one `i32` for all lanes.
    62 SHL "Shl" Floats Binary 0 None [];
    /// `(a, count)`: right shift that brings in zeros.
    63 SHR "Shr" Floats Binary 0 None [];
    /// `(a, count)`: right shift that brings in the sign.
    64 SAR "Sar" Floats Binary 0 None [];
    /// `(a, count)`: left rotation of a scalar by the count modulo the width.
    65 ROTL "Rotl" Floats Binary 0 None [];
    /// `(a)`: the number of a scalar's leading zeros.
    66 CLZ "Clz" Floats Unary 0 None [];
    /// `(a)`: the number of a scalar's trailing zeros.
    67 CTZ "Ctz" Floats Unary 0 None [];
    /// `(a)`: the number of a scalar's set bits.
    68 POPCOUNT "Popcount" Floats Unary 0 None [];
    /// `(a)`: a scalar's bytes in reverse order.
    69 BSWAP "Bswap" Floats Unary 0 None [];
    /// `(a, b)`: whether an operation on scalars overflows.
    70 OVERFLOWS "Overflows" Floats Binary 0 Overflow [];
    /// `(a)`: true if optimization finds a to be a constant; false if it has not by the `lower` stage.
    71 IS_CONSTANT "IsConstant" Floats Unary 0 None [HIGHLEVEL];
    /// `(pointer)`: the bytes from there to the end of its object, or -1 if that is unknown by the `lower` stage. In its number, 1 asks for a lower bound (0 if unknown), 2 makes null unknown, and 4 allows a size that is computed at run time.
    72 OBJECT_SIZE "ObjectSize" Floats Unary 0 Number [HIGHLEVEL];

    /// `(a, b)`: floating-point sum.
    80 FADD "FAdd" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: floating-point difference.
    81 FSUB "FSub" Floats Binary 0 None [];
    /// `(a, b)`: floating-point product.
    82 FMUL "FMul" Floats Binary 0 None [COMMUTATIVE];
    /// `(a, b)`: floating-point quotient.
    83 FDIV "FDiv" Floats Binary 0 None [];
    /// `(a)`: flips the sign bit.
    84 FNEG "FNeg" Floats Unary 0 None [];
    /// `(a)`: clears the sign bit.
    85 FABS "FAbs" Floats Unary 0 None [];
    /// `(a)`: square root.
    86 FSQRT "FSqrt" Floats Unary 0 None [];
    /// `(a, b, c)`: `a * b + c` of `f32` or `f64`, rounded once. The function needs the feature `fma`.
    87 FMUL_ADD "FMulAdd" Floats Trinary 0 None [];

    /// `(a, b)`: whether two integers, pointers or floating-point numbers stand in a relation.
    96 CMP "Cmp" Floats Binary 0 Relation [];
    /// `(bool, if_true, if_false)`: picks one of two computed values; the other may be poison.
    97 MUX "Mux" Floats Trinary 0 None [LABELED];
    /// `(a)`: a value in another mode.
    98 CONV "Conv" Floats Unary 0 Conversion [];
    /// `(a)`: its operand, or one fixed value in place of poison.
    99 FREEZE "Freeze" Floats Unary 0 None [];
    /// `(pointer, i64)`: an address that many bytes further on, in the same object.
    100 OFFSET "Offset" Floats Binary 0 None [];
    /// `(pointer)` or `(pointer, i64)`: the address of a field or element.
    101 SEL "Sel" Floats Variable 0 Field [LABELED];
    /// `(a, bound)`: a, which is known to stand in a relation to the bound here.
    102 CONFIRM "Confirm" Pinned Binary 0 Relation [LABELED HIGHLEVEL];
    /// `(memory, index, lower, upper)`: the index; fails unless lower <= index < upper, with sign.
    103 BOUND "Bound" MemPinned Trinary 1 None [LABELED FRAGILE HIGHLEVEL];
    /// `(object, class)`: the object; fails unless its class derives from the given one. An object begins with the address of its class, and a class with that of its parent or null.
    104 INST_OF "InstOf" Floats Binary 0 None [LABELED FRAGILE HIGHLEVEL];

    /// `(vector)`: one lane.
    112 EXTRACT "Extract" Floats Unary 0 Number [];
    /// `(vector, scalar)`: the vector with one lane replaced.
    113 INSERT "Insert" Floats Binary 0 Number [];
    /// `(a, b)`: lanes picked from a and then b; byte N of its detail numbers the source of lane N, and 255 leaves it undefined.
    114 SHUFFLE "Shuffle" Floats Binary 0 Detail [];
    /// `(a, b)`: an integer vector whose lanes are all ones where the relation holds, else zero.
    115 CMP_LANES "CmpLanes" Floats Binary 0 Relation [];
    /// `(operands...)`: the result of the pure instruction that its detail names.
    116 INTRINSIC "Intrinsic" Floats Variable 0 Instruction [];
    /// `(scalar)`: a vector with that value in every lane.
    117 SPLAT "Splat" Floats Unary 0 None [];
    /// `(low, high)`: two vectors as one of twice the size.
    118 CONCAT "Concat" Floats Binary 0 None [];
    /// `(vector)`: the part with this number, if the vector is cut into parts of the result's size.
    119 SUBVECTOR "Subvector" Floats Unary 0 Number [];
    /// `(mask, a, b)`: a's lanes where the mask's are all ones, b's where they are zero, and else poison.
    120 BLEND "Blend" Floats Trinary 0 None [LABELED];
    /// `(vector)`: an `i32`, or for 64 lanes an `i64`, whose bit N is the sign of lane N.
    121 SIGN_BITS "SignBits" Floats Unary 0 None [];
    /// `(bits)`: an integer vector whose lane N is all ones if bit N is set, else zero.
    122 MASK_LANES "MaskLanes" Floats Unary 0 None [];
    /// `(a, b)`: the sum or difference of lanes of 8 or 16 bits, or the nearest number that a lane holds.
    123 SATURATE "Saturate" Floats Binary 0 Overflow [];

    /// `(memory, address)`: reads a value that is not a boolean. It yields no memory; fails on null.
    128 LOAD "Load" MemPinned Unary 1 Access [FRAGILE];
    /// `(memory, address)`: a volatile or atomic read. Proj 1 is the value; if that is unused, the size says how much to read.
    129 ORDERED_LOAD "OrderedLoad" MemPinned Unary 1 SizedAccess [];
    /// `(memory, address, value)`: writes a value; fails on null.
    130 STORE "Store" MemPinned Binary 1 Access [FRAGILE LABELED];
    /// `(memory, to, from)`: copies bytes between places that are the same or disjoint; fails on null.
    131 COPY_B "CopyB" MemPinned Binary 1 SizedAccess [LABELED FRAGILE HIGHLEVEL];
    /// `(memory, to, i8)`: sets a known number of bytes.
    132 FILL "Fill" MemPinned Binary 1 SizedAccess [LABELED HIGHLEVEL];
    /// `(memory, callee, arguments...)`: calls a function. Proj 1 is the first result.
    133 CALL "Call" MemPinned Variable 1 Call [LABELED FRAGILE];
    /// `(memory, address, operand)`: updates an integer or pointer of up to 64 bits atomically. Proj 1 is the old value.
    134 ATOMIC "Atomic" MemPinned Binary 1 Update [LABELED];
    /// `(memory, address, expected, new)`: stores atomically if it finds what it expects. Proj 1 is the old value.
    135 COMPARE_SWAP "CompareSwap" MemPinned Trinary 1 Access [LABELED];
    /// `(memory)`: orders memory accesses; a relaxed one binds only the compiler.
    136 FENCE "Fence" MemPinned Zero 1 Access [];
    /// `(memory, address)`: hints at a read with this locality, from 0 to 3.
    137 PREFETCH "Prefetch" MemPinned Unary 1 Number [];
    /// `(memory, inputs...)`: inline assembly. Proj 1 is the first output.
    138 ASM "Asm" MemPinned Variable 1 Detail [LABELED];
    /// `(memory)`: raises an illegal instruction, or with the number 1 a breakpoint.
    139 TRAP "Trap" MemPinned Zero 1 Number [];
    /// `(memory, local)`: from here a stack variable is in use, with undefined contents.
    140 LIFE_START "LifeStart" MemPinned Unary 1 None [HIGHLEVEL];
    /// `(memory, local)`: from here a stack variable is out of use.
    141 LIFE_END "LifeEnd" MemPinned Unary 1 None [HIGHLEVEL];
    /// `(memory, i64)`: takes bytes from the stack, with the alignment in its attributes. Proj 1 is their address.
    142 ALLOCA "Alloca" MemPinned Unary 1 Storage [];
    /// `(memory)`: Proj 1 is the stack pointer.
    143 STACK_SAVE "StackSave" MemPinned Zero 1 None [];
    /// `(memory, pointer)`: frees what Alloca took since the StackSave.
    144 STACK_RESTORE "StackRestore" MemPinned Unary 1 None [];
    /// `(memory, list)`: fills a System V `va_list`.
    145 VA_START "VaStart" MemPinned Unary 1 None [];
    /// `(memory, buffer)`: saves the frame pointer, a resume address and the stack pointer. Proj 1 is an `i32`: 0, or 1 after a LongJump.
    146 SET_JUMP "SetJump" MemPinned Unary 1 None [];
    /// `(memory, buffer)`: resumes after the SetJump that filled the buffer.
    147 LONG_JUMP "LongJump" MemPinned Unary 1 None [];
    /// `(memory, operands...)`: runs the instruction that its detail names, which may touch any memory. Proj 1 is its first result.
    148 INTRINSIC_EFFECT "IntrinsicEffect" MemPinned Variable 1 Instruction [];

    /// `(value)`: writes a register to a frame slot, which is the node's value.
    192 SPILL "Spill" MemPinned Unary 0 Number [];
    /// `(slot)`: reads a spilled value back.
    193 RELOAD "Reload" MemPinned Unary 0 None [];
    /// `(values...)`: permutes registers all at once. Proj N is input N in its new register.
    194 PERM "Perm" Pinned Variable 0 None [];
    /// `(value)`: copies a register.
    195 COPY "Copy" Pinned Unary 0 None [];
    /// `(values...)`: holds its operands live up to here.
    196 KEEP "Keep" Pinned Variable 0 None [KEEP];
}
