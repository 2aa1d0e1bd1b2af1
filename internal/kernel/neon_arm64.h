// Instructions on four floats that Go's assembler lacks. The arguments are the
// numbers of vector registers, with the result last: FSUB4(a, b, d) is d = a - b.
#define THREE(code, a, b, d) WORD $(code | (b)<<16 | (a)<<5 | (d))
#define FADD4(a, b, d)  THREE(0x4E20D400, a, b, d)
#define FSUB4(a, b, d)  THREE(0x4EA0D400, a, b, d)
#define FMUL4(a, b, d)  THREE(0x6E20DC00, a, b, d)
#define FDIV4(a, b, d)  THREE(0x6E20FC00, a, b, d)
#define FMAX4(a, b, d)  THREE(0x4E20F400, a, b, d) // keeps NaN
#define FMIN4(a, b, d)  THREE(0x4EA0F400, a, b, d)
#define FADDP4(a, b, d) THREE(0x6E20D400, a, b, d) // the sums of neighbors in a, then in b
#define FCMGT4(a, b, d) THREE(0x6EA0E400, a, b, d)
#define FMLA4(a, b, d)  THREE(0x4E20CC00, a, b, d) // d += a * b
#define FMLS4(a, b, d)  THREE(0x4EA0CC00, a, b, d) // d -= a * b
#define AND4(a, b, d)   THREE(0x4E201C00, a, b, d)
#define BIC4(a, b, d)   THREE(0x4E601C00, a, b, d) // a without the bits of b
#define XOR4(a, b, d)   THREE(0x6E201C00, a, b, d)
#define FCMEQ4(a, b, d) THREE(0x4E20E400, a, b, d)
#define COPY4(a, d)     THREE(0x4EA01C00, a, a, d)
#define FABS4(a, _, d)  THREE(0x4EA0F800, a, 0, d) // with an operand to spare, for EACH
#define FSQRT4(a, d)    THREE(0x6EA1F800, a, 0, d)

// A Lanes takes eight registers. EACH applies an instruction to those from a and
// from d, with b counting along in steps of s: 0 for one register, 1 for a Lanes.
#define EACH4(OP, a, b, s, d) OP(a, b, d); OP(a+1, b+s, d+1); OP(a+2, b+2*s, d+2); OP(a+3, b+3*s, d+3)
#define EACH(OP, a, b, s, d)  EACH4(OP, a, b, s, d); EACH4(OP, a+4, b+4*s, s, d+4)

// BOTH is EACH for two registers.
#define BOTH(OP, a, b, s, d) OP(a, b, d); OP(a+1, b+s, d+1)

// These move a Lanes between registers 0, 8 or 16 and up, and R. They advance R past it.
#define LOAD0(R)   VLD1.P 64(R), [V0.S4, V1.S4, V2.S4, V3.S4]; VLD1.P 64(R), [V4.S4, V5.S4, V6.S4, V7.S4]
#define LOAD8(R)   VLD1.P 64(R), [V8.S4, V9.S4, V10.S4, V11.S4]; VLD1.P 64(R), [V12.S4, V13.S4, V14.S4, V15.S4]
#define LOAD16(R)  VLD1.P 64(R), [V16.S4, V17.S4, V18.S4, V19.S4]; VLD1.P 64(R), [V20.S4, V21.S4, V22.S4, V23.S4]
#define STORE0(R)  VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R); VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R)
#define STORE16(R) VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R); VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], 64(R)

// NEURON sets R to the address in a tile at the next of some offsets.
#define NEURON(tile, offsets, R) MOVWU.P 4(offsets), R; ADD R<<3, tile, R

// SPLAT fills V with a float, given by its bits. It uses R9.
#define SPLAT(bits, V) MOVW $bits, R9; VDUP R9, V.S4

// FROM is COPY4 of its second operand, for EACH.
#define FROM(a, b, d) COPY4(b, d)

// HORNER sets the four registers from 8 to p·x + c, where x starts at 0.
#define HORNER(c) EACH4(FROM, 0, c, 0, 12); EACH4(FMLA4, 8, 0, 1, 12); EACH4(FROM, 0, 12, 1, 8)

// FOLD puts the sums of registers 24 to 27 into register 24.
#define FOLD FADDP4(24, 25, 24); FADDP4(26, 27, 26); FADDP4(24, 26, 24)

// STRIP sets R to the address of the strip whose offset in floats is the next of a list.
#define STRIP(base, list, R) MOVWU.P 4(list), R; ADD R<<2, base, R

// CLEAR sets the eight registers from d to zero.
#define CLEAR(d) EACH(XOR4, d, d, 1, d)
