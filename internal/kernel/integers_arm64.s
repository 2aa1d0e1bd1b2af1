//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"
#include "strips_arm64.h"

// The dot product wants both its factors signed. So the levels lose 128, and each sum gets 128 times its weights back.

#define SDOT(a, b, d)    THREE(0x4E809400, a, b, d) // each word of d += the dot product of those of a and b
#define SDOT0(a, b, d)   THREE(0x4F80E000, a, b, d) // the same with word 0 of b for all
#define SDOT1(a, b, d)   THREE(0x4FA0E000, a, b, d)
#define SDOT2(a, b, d)   THREE(0x4F80E800, a, b, d)
#define SDOT3(a, b, d)   THREE(0x4FA0E800, a, b, d)
#define SUB4(a, b, d)    THREE(0x6EA08400, a, b, d)
#define SCVTF4(a, _, d)  THREE(0x4E21D800, a, 0, d)
#define FCVTNS4(a, _, d) THREE(0x4E21A800, a, 0, d)
#define FMINNM4(a, b, d) THREE(0x4EA0C400, a, b, d) // drops NaN
#define SQXTUN(a, d)     THREE(0x2E612800, a, 0, d) // words to the lower half of d, from 0 up
#define SQXTUN2(a, d)    THREE(0x6E612800, a, 0, d)
#define UQXTN(a, d)      THREE(0x2E214800, a, 0, d) // half words to bytes
#define UQXTN2(a, d)     THREE(0x6E214800, a, 0, d)

// QUADS leaves in registers 16 to 19 the 16 levels from R7 on of four sources, by lane and less 128, which register 29 has.
#define QUADS \
	LDPW.P 8(R15), (R13, R14); ADD R7, R13; VLD1 (R13), [V16.B16]; ADD R7, R14; VLD1 (R14), [V17.B16]; \
	LDPW.P 8(R15), (R13, R14); ADD R7, R13; VLD1 (R13), [V18.B16]; ADD R7, R14; VLD1 (R14), [V19.B16]; \
	VZIP1 V17.B16, V16.B16, V20.B16; VZIP2 V17.B16, V16.B16, V21.B16; \
	VZIP1 V19.B16, V18.B16, V22.B16; VZIP2 V19.B16, V18.B16, V23.B16; \
	VZIP1 V22.H8, V20.H8, V16.H8; VZIP2 V22.H8, V20.H8, V17.H8; \
	VZIP1 V23.H8, V21.H8, V18.H8; VZIP2 V23.H8, V21.H8, V19.H8; \
	EACH4(XOR4, 16, 29, 0, 16)

// PARTS begins a bundle. R19 counts the lanes that are done, and R20 has the number of all.
#define PARTS \
	MOVD $0, R19; \
part: \
	MOVWU (R5), R10; ADD R19, R2, R7; MOVD R4, R15; MOVD R3, R21; CLEAR(0); CLEAR(8); XOR4(28, 28, 28)

// INTEGERS finishes a row of a bundle of some height. Its word of register 28 has -128 times its weights.
#define INTEGERS(row, height) \
	VDUP V28.S[row], V20.S4; ADD $(4+4*height+4*row), R5, R9; VLD1R (R9), [V21.S4]; ADD $(4*height), R9; VLD1R (R9), [V22.S4]; \
	EACH4(SUB4, 4*row, 20, 0, 4*row); EACH4(SCVTF4, 4*row, 0, 0, 4*row); \
	EACH4(FMUL4, 4*row, 21, 0, 4*row); EACH4(FADD4, 4*row, 22, 0, 4*row); \
	TARGET(row); AND $16, R19, R9; ADD R9<<2, R11; LSR $5, R19, R9; MADD R9, R11, R8, R11; SIXTEEN(4*row)

#define STARTINTEGERS \
	ARGUMENTS(floor+152(FP), ceiling+156(FP)); MOVD yHalf+144(FP), R8; LSL $2, R8; VMOVI $128, V29.B16; \
	MOVD $32, R20; CBZ R8, 2(PC); MOVD $64, R20; CMP R5, R6; BNE bundle; RET

#define ENDINTEGERS(height) \
	ADD $16, R19; CMP R19, R20; BNE part; MOVD R15, R4; MOVD R21, R3; ADD $(4+12*height), R5; CMP R5, R6; BNE bundle; RET

TEXT ·integerSinglesNEON(SB), NOSPLIT, $0-160
	STARTINTEGERS

bundle:
	PARTS
	CBZ R10, finish

quad:
	QUADS
	VLD1R.P 4(R21), [V24.S4]
	EACH4(SDOT0, 16, 24, 0, 0)
	SDOT(29, 24, 28)
	SUBS    $1, R10
	BNE     quad

finish:
	INTEGERS(0, 1)
	ENDINTEGERS(1)

TEXT ·integerBundlesNEON(SB), NOSPLIT, $0-160
	STARTINTEGERS

bundle:
	PARTS
	CBZ R10, finish

quad:
	QUADS
	VLD1.P 16(R21), [V24.S4]
	EACH4(SDOT0, 16, 24, 0, 0)
	EACH4(SDOT1, 16, 24, 0, 4)
	EACH4(SDOT2, 16, 24, 0, 8)
	EACH4(SDOT3, 16, 24, 0, 12)
	SDOT(29, 24, 28)
	SUBS   $1, R10
	BNE    quad

finish:
	INTEGERS(0, 4)
	INTEGERS(1, 4)
	INTEGERS(2, 4)
	INTEGERS(3, 4)
	ENDINTEGERS(4)

TEXT ·integerRowsNEON(SB), NOSPLIT, $0-144
	MOVD  y_base+0(FP), R0
	MOVD  x_base+24(FP), R1
	MOVD  steps_base+48(FP), R2
	MOVD  windows_base+72(FP), R3
	MOVD  counts_base+96(FP), R4
	MOVD  counts_len+104(FP), R5
	MOVD  numbers_base+120(FP), R6
	VMOVI $128, V29.B16
	VMOVI $16, V30.B16

run:
	MOVWU.P 4(R4), R10
	EACH4(XOR4, 0, 0, 1, 0)
	CBZ     R10, finish

step:
	MOVWU.P 4(R3), R9
	ADD     R1, R9
	VLD1    (R9), [V16.B16, V17.B16]
	VLD1.P  64(R2), [V20.B16, V21.B16, V22.B16, V23.B16]
	VUSHR   $3, V20.B16, V24.B16                          // which takes the top bit of a place to the fifth
	VUSHR   $3, V21.B16, V25.B16
	VBIT    V30.B16, V24.B16, V20.B16
	VBIT    V30.B16, V25.B16, V21.B16
	BOTH(BIC4, 20, 29, 0, 20)
	VTBL    V20.B16, [V16.B16, V17.B16], V20.B16
	VTBL    V21.B16, [V16.B16, V17.B16], V21.B16
	BOTH(XOR4, 20, 29, 0, 20)
	BOTH(SDOT, 20, 22, 1, 0)
	BOTH(SDOT, 22, 29, 0, 2)
	SUBS    $1, R10
	BNE     step

finish:
	VLD1.P 64(R6), [V20.S4, V21.S4, V22.S4, V23.S4]
	BOTH(SUB4, 0, 2, 1, 0)
	BOTH(SCVTF4, 0, 0, 0, 0)
	BOTH(FMUL4, 0, 20, 1, 0)
	BOTH(FADD4, 0, 22, 1, 0)
	VST1.P [V0.S4, V1.S4], 32(R0)
	SUBS   $1, R5
	BNE    run
	RET

TEXT ·quantizeNEON(SB), NOSPLIT, $0-120
	MOVD dst_base+0(FP), R0
	MOVD src_base+24(FP), R1
	MOVD factors_base+48(FP), R2
	MOVD factors_len+56(FP), R3
	MOVD shifts_base+72(FP), R4
	MOVD dstPitch+104(FP), R5
	MOVD srcPitch+112(FP), R6
	SPLAT(0x437F0000, V26) // 255

channel:
	VLD1R.P 4(R2), [V24.S4]
	VLD1R.P 4(R4), [V25.S4]
	MOVD    runs+96(FP), R10
	MOVD    R0, R7
	MOVD    R1, R8

run:
	LOAD0(R8)
	EACH(FMUL4, 0, 24, 0, 0)
	EACH(FADD4, 0, 25, 0, 0)
	EACH(FMINNM4, 0, 26, 0, 0)
	EACH(FCVTNS4, 0, 0, 0, 0)
	SQXTUN(0, 0); SQXTUN2(1, 0); SQXTUN(2, 2); SQXTUN2(3, 2)
	SQXTUN(4, 4); SQXTUN2(5, 4); SQXTUN(6, 6); SQXTUN2(7, 6)
	UQXTN(0, 0); UQXTN2(2, 0); UQXTN(4, 1); UQXTN2(6, 1)
	VST1.P [V0.B16, V1.B16], 32(R7)
	SUBS   $1, R10
	BNE    run
	ADD    R5, R0
	ADD    R6<<2, R1
	SUBS   $1, R3
	BNE    channel
	RET
