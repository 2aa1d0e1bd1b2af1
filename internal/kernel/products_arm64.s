//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// DOT leaves in register d four numbers that add up to the dot product of the
// Lanes in registers 8 and 16 and up. It uses register 31.
#define DOT(d) \
	FMUL4(8, 16, d); FMUL4(9, 17, 31);  \
	FMLA4(10, 18, d); FMLA4(11, 19, 31); \
	FMLA4(12, 20, d); FMLA4(13, 21, 31); \
	FMLA4(14, 22, d); FMLA4(15, 23, 31); \
	FADD4(d, 31, d)

TEXT ·offsetNEON(SB), NOSPLIT, $0-20
	MOVD  dst+0(FP), R0
	MOVD  x+8(FP), R1
	FMOVS b+16(FP), F24
	VDUP  V24.S[0], V24.S4
	LOAD0(R1)
	EACH(FADD4, 0, 24, 0, 0)
	STORE0(R0)
	RET

TEXT ·sumEdgesNEON(SB), NOSPLIT, $0-80
	MOVD sum+0(FP), R0
	MOVD x_base+8(FP), R1
	MOVD w_base+32(FP), R2
	MOVD offsets_base+56(FP), R3
	MOVD offsets_len+64(FP), R4
	CBZ  R4, done
	MOVD R0, R5
	LOAD0(R5)

edge:
	NEURON(R1, R3, R5)
	LOAD8(R5)
	VLD1R.P 4(R2), [V24.S4]
	EACH(FMLA4, 8, 24, 0, 0)
	SUBS    $1, R4
	BNE     edge
	STORE0(R0)

done:
	RET

TEXT ·sumLanewiseNEON(SB), NOSPLIT, $0-80
	MOVD  step+72(FP), R6
	SUB   $1, R6
	MOVD  sum+0(FP), R0
	MOVD  x+8(FP), R1
	MOVD  w_base+16(FP), R2
	MOVD  offsets_base+40(FP), R3
	MOVD  offsets_len+48(FP), R4
	FMOVS low+64(FP), F24
	FMOVS high+68(FP), F25
	VDUP  V24.S[0], V24.S4
	VDUP  V25.S[0], V25.S4
	MOVD  R0, R5
	LOAD0(R5)
	CBZ   R4, clamp

edge:
	NEURON(R1, R3, R5)
	LOAD8(R5)
	LOAD16(R2)
	ADD  R6<<7, R2
	EACH(FMLA4, 8, 16, 1, 0)
	SUBS $1, R4
	BNE  edge

clamp:
	EACH(FMAX4, 0, 24, 0, 0)
	EACH(FMIN4, 0, 25, 0, 0)
	STORE0(R0)
	RET

TEXT ·sumPairNEON(SB), NOSPLIT, $0-64
	MOVD a+0(FP), R0
	MOVD b+8(FP), R1
	MOVD wa+16(FP), R2
	MOVD wb+24(FP), R3
	MOVD x_base+32(FP), R4
	MOVD x_len+40(FP), R5
	MOVD step+56(FP), R6
	MOVD R0, R7
	LOAD0(R7)
	MOVD R1, R7
	LOAD16(R7)

column:
	LOAD8(R4)
	VLD1R (R2), [V24.S4]
	VLD1R (R3), [V25.S4]
	ADD   R6<<2, R2
	ADD   R6<<2, R3
	EACH(FMLA4, 8, 24, 0, 0)
	EACH(FMLA4, 8, 25, 0, 16)
	SUBS  $1, R5
	BNE   column
	STORE0(R0)
	STORE16(R1)
	RET

TEXT ·backStepSourceNEON(SB), NOSPLIT, $0-112
	MOVD dz+0(FP), R0
	MOVD h+8(FP), R1
	MOVD later_base+16(FP), R2
	MOVD w_base+40(FP), R3
	MOVD g_base+64(FP), R4
	MOVD offsets_base+88(FP), R5
	MOVD offsets_len+96(FP), R6
	LOAD16(R1)
	MOVD R0, R7
	LOAD0(R7)
	CBZ  R6, done

edge:
	NEURON(R2, R5, R7)
	LOAD8(R7)
	VLD1R.P 4(R3), [V28.S4]
	EACH(FMLA4, 8, 28, 0, 0)
	DOT(24)
	VLD1    (R4), [V25.S4]
	FADD4(24, 25, 24)
	VST1    [V24.S4], (R4)
	ADD     $32, R4
	SUBS    $1, R6
	BNE     edge
	STORE0(R0)

done:
	RET

TEXT ·foldNEON(SB), NOSPLIT, $0-48
	MOVD sums_base+0(FP), R0
	MOVD sums_len+8(FP), R1
	MOVD g_base+24(FP), R2
	VEOR V28.B16, V28.B16, V28.B16
	EACH(AND4, 0, 28, 0, 0)
	CBZ  R1, done

quad:
	MOVD   R2, R3
	LOAD8(R3)
	STORE0(R2)
	FADD4(8, 9, 24); FADD4(10, 11, 25); FADD4(12, 13, 26); FADD4(14, 15, 27)
	FOLD
	VLD1   (R0), [V25.S4]
	FADD4(24, 25, 24)
	VST1.P [V24.S4], 16(R0)
	SUBS   $4, R1
	BNE    quad

done:
	RET

#define EDGE(d) NEURON(R3, R5, R7); LOAD16(R7); DOT(d)

TEXT ·dotsNEON(SB), NOSPLIT, $0-160
	MOVD  g_base+0(FP), R0
	MOVD  g_len+8(FP), R1
	MOVD  a_base+24(FP), R2
	MOVD  b_base+48(FP), R3
	MOVD  aOffsets_base+72(FP), R4
	MOVD  bOffsets_base+96(FP), R5
	MOVBU add+120(FP), R6
	CBZ   R1, done

quad:
	NEURON(R2, R4, R7)
	LOAD8(R7)
	EDGE(24)
	EDGE(25)
	EDGE(26)
	EDGE(27)
	FOLD
	CBZ  R6, store
	VLD1 (R0), [V25.S4]
	FADD4(24, 25, 24)

store:
	VST1.P [V24.S4], 16(R0)
	SUBS   $4, R1
	BNE    quad

done:
	RET
