//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// A column of a group takes two registers, so a strip takes those of two Lanes.

#define LOAD28(R)       VLD1.P 64(R), [V28.S4, V29.S4, V30.S4, V31.S4]

// ADDTO adds the four registers from a to the memory at R, and advances R past it.
#define ADDTO(a, R) \
	VLD1 (R), [V28.S4, V29.S4, V30.S4, V31.S4]; EACH4(FADD4, 28, a, 1, 28); \
	VST1.P [V28.S4, V29.S4, V30.S4, V31.S4], 64(R)

// PRODUCTS leaves in register d four numbers that add up to the dot product of registers 0 to 15 and the next term's strip.
#define QUARTER(a) LOAD28(R6); EACH4(FMLA4, 28, a, 1, 16)
#define PRODUCTS(d) \
	STRIP(R2, R3, R6); LOAD28(R6); EACH4(FMUL4, 28, 0, 1, 16); QUARTER(4); QUARTER(8); QUARTER(12); \
	FADD4(16, 17, 16); FADD4(18, 19, 18); FADD4(16, 18, d)

// VIEW loads a view: its data, its step in bytes, and the bytes from the end of a channel's columns to the next.
#define VIEW(data, pitch, step, R, Rstep, Rrest) \
	MOVD data, R; MOVD step, Rstep; MOVD pitch, Rrest; \
	MUL R13, Rstep, R19; SUB R19, Rrest; LSL $2, Rstep; LSL $2, Rrest

// ROWS and ENDROWS are the loops of a row kernel. For each channel, its factors are in registers 24 to 30.
// A ceiling of 0 gets the bits of infinity.
#define ROWS \
	MOVD channels+160(FP), R12; MOVD n+168(FP), R13; MOVD k_base+176(FP), R14; MOVD k_len+184(FP), R15; \
	CMP $1, R15; MOVD $28, R15; CSEL EQ, ZR, R15, R15; \
	VIEW(dst_data_base+0(FP), dst_pitch+24(FP), dst_step+32(FP), R0, R4, R8); \
	VIEW(u_data_base+40(FP), u_pitch+64(FP), u_step+72(FP), R1, R5, R9); \
	VIEW(v_data_base+80(FP), v_pitch+104(FP), v_step+112(FP), R2, R6, R10); \
	VIEW(w_data_base+120(FP), w_pitch+144(FP), w_step+152(FP), R3, R7, R11); \
channel: \
	VLD4R (R14), [V24.S4, V25.S4, V26.S4, V27.S4]; ADD $16, R14, R19; VLD3R (R19), [V28.S4, V29.S4, V30.S4]; \
	ADD R15, R14; MOVD R13, R19; CLEAR(16); \
	FCMEQ4(28, 16, 31); VSHL $24, V31.S4, V31.S4; VUSHR $1, V31.S4, V31.S4; XOR4(28, 31, 28); \
column:

#define ENDCOLUMNS ADD R4, R0; ADD R5, R1; ADD R6, R2; ADD R7, R3; SUBS $1, R19; BNE column
#define ENDCHANNELS ADD R8, R0; ADD R9, R1; ADD R10, R2; ADD R11, R3; SUBS $1, R12; BNE channel; RET
#define ENDROWS VST1 [V0.S4, V1.S4], (R0); ENDCOLUMNS; ENDCHANNELS

#define SCALE   24
#define SHIFT   25
#define CENTER  26
#define FLOOR   27
#define CEILING 28
#define SLOPE   29
#define OFFSET  30

// These load a column of each view into registers 0, 2, 4 and 6.
#define DST VLD1 (R0), [V0.S4, V1.S4]
#define U   VLD1 (R1), [V2.S4, V3.S4]
#define VW  VLD1 (R2), [V4.S4, V5.S4]; VLD1 (R3), [V6.S4, V7.S4]
#define SHIFTED COPY4(SHIFT, 0); COPY4(SHIFT, 1)

// GATED leaves x less the center in register 6, and dy in register 2 where the result of x is between the bounds.
#define FCMLT4(a, b, d) FCMGT4(b, a, d)
#define GATED \
	U; VLD1 (R2), [V6.S4, V7.S4]; BOTH(FSUB4, 6, CENTER, 0, 6); SHIFTED; BOTH(FMLA4, 6, SCALE, 0, 0); \
	BOTH(FCMGT4, 0, FLOOR, 0, 4); BOTH(AND4, 2, 4, 1, 2); BOTH(FCMLT4, 0, CEILING, 0, 4); BOTH(AND4, 2, 4, 1, 2)

TEXT ·stripDotsNEON(SB), NOSPLIT, $0-152
	MOVD g_base+0(FP), R0
	MOVD dz_base+24(FP), R1
	MOVD x_base+48(FP), R2
	MOVD offsets_base+72(FP), R3
	MOVD rows_base+96(FP), R4
	MOVD rows_len+104(FP), R5

row:
	STRIP(R1, R4, R7)
	MOVWU.P 4(R4), R8
	LOAD0(R7)
	LOAD8(R7)

quad:
	PRODUCTS(24)
	PRODUCTS(25)
	PRODUCTS(26)
	PRODUCTS(27)
	FOLD
	VLD1   (R0), [V25.S4]
	FADD4(24, 25, 24)
	VST1.P [V24.S4], 16(R0)
	SUBS   $4, R8
	BNE    quad
	SUBS   $1, R5
	BNE    row
	RET

TEXT ·fillNEON(SB), NOSPLIT, $0-200
	ROWS
	SHIFTED
	ENDROWS

TEXT ·affineNEON(SB), NOSPLIT, $0-200
	ROWS
	U
	SHIFTED
	BOTH(FSUB4, 2, CENTER, 0, 2)
	BOTH(FMLA4, 2, SCALE, 0, 0)
	BOTH(FMAX4, 0, FLOOR, 0, 0)
	BOTH(FMIN4, 0, CEILING, 0, 0)
	ENDROWS

TEXT ·blendNEON(SB), NOSPLIT, $0-200
	ROWS
	GATED
	COPY4(OFFSET, 0)
	COPY4(OFFSET, 1)
	BOTH(FMLA4, 6, SLOPE, 0, 0)
	BOTH(FMLA4, 2, SCALE, 0, 0)
	ENDROWS

TEXT ·momentsNEON(SB), NOSPLIT, $0-200
	ROWS
	GATED
	BOTH(FSUB4, 2, OFFSET, 0, 2)
	BOTH(FADD4, 16, 2, 1, 16)
	BOTH(FMLA4, 2, 6, 1, 18)
	ENDCOLUMNS
	MOVD R0, R19
	ADDTO(16, R19)
	ENDCHANNELS

TEXT ·greatestNEON(SB), NOSPLIT, $0-200
	ROWS
	DST
	U
	BOTH(FMAX4, 0, 2, 1, 0)
	ENDROWS

TEXT ·accumulateNEON(SB), NOSPLIT, $0-200
	ROWS
	DST
	U
	BOTH(FMLA4, 2, SCALE, 0, 0)
	ENDROWS

TEXT ·routeNEON(SB), NOSPLIT, $0-200
	ROWS
	DST
	U
	VW
	BOTH(FCMEQ4, 2, 4, 1, 2)
	BOTH(AND4, 6, 2, 1, 4)
	BOTH(FADD4, 0, 4, 1, 0)
	BOTH(BIC4, 6, 2, 1, 6)
	VST1 [V6.S4, V7.S4], (R3)
	ENDROWS
