//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"
#include "strips_arm64.h"

// HALVES sets R7 and R8 to the distances in bytes between those of the sources and of the results.
#define HALVES MOVD xHalf+144(FP), R7; MOVD yHalf+152(FP), R8; LSL $2, R7; LSL $2, R8

TEXT ·singles64NEON(SB), NOSPLIT, $0-200
	ARGUMENTS(floor+160(FP), ceiling+164(FP))
	HALVES

row:
	MOVWU (R5), R10
	ADD   $8, R5, R9
	VLD1R (R9), [V24.S4]
	EACH(FROM, 0, 24, 0, 0)
	EACH(FROM, 0, 24, 0, 8)
	CBZ   R10, finish

term:
	STRIP(R2, R4, R13)
	ADD     R7, R13, R14
	VLD1R.P 4(R3), [V24.S4]
	LOAD16(R13)
	EACH(FMLA4, 16, 24, 0, 0)
	LOAD16(R14)
	EACH(FMLA4, 16, 24, 0, 8)
	SUBS    $1, R10
	BNE     term

finish:
	TARGET(0)
	ADD  R8, R11, R15
	SIXTEEN(0)
	SIXTEEN(4)
	MOVD R15, R11
	SIXTEEN(8)
	SIXTEEN(12)
	ADD  $12, R5
	CMP  R5, R6
	BNE  row
	RET

TEXT ·singles32NEON(SB), NOSPLIT, $0-200
	ARGUMENTS(floor+160(FP), ceiling+164(FP))
	HALVES

row:
	MOVWU (R5), R10
	ADD   $8, R5, R9
	VLD1R (R9), [V24.S4]
	EACH(FROM, 0, 24, 0, 0)
	CBZ   R10, finish

term:
	STRIP(R2, R4, R13)
	ADD     R7, R13, R14
	VLD1R.P 4(R3), [V24.S4]
	VLD1    (R13), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD1    (R14), [V20.S4, V21.S4, V22.S4, V23.S4]
	EACH(FMLA4, 16, 24, 0, 0)
	SUBS    $1, R10
	BNE     term

finish:
	TARGET(0)
	ADD  R8, R11, R15
	SIXTEEN(0)
	MOVD R15, R11
	SIXTEEN(4)
	ADD  $12, R5
	CMP  R5, R6
	BNE  row
	RET

#define BUNDLED(row) TARGET(row); ADD R8, R11, R12; FINISH(4*row)

TEXT ·bundles16NEON(SB), NOSPLIT, $0-200
	ARGUMENTS(floor+160(FP), ceiling+164(FP))
	HALVES

bundle:
	MOVWU (R5), R10
	ADD   $20, R5, R9
	VLD4R (R9), [V24.S4, V25.S4, V26.S4, V27.S4]
	EACH4(FROM, 0, 24, 0, 0)
	EACH4(FROM, 0, 25, 0, 4)
	EACH4(FROM, 0, 26, 0, 8)
	EACH4(FROM, 0, 27, 0, 12)
	CBZ   R10, finish

term:
	STRIP(R2, R4, R13)
	ADD     R7, R13, R14
	VLD4R.P 16(R3), [V24.S4, V25.S4, V26.S4, V27.S4]
	VLD1    (R13), [V16.S4, V17.S4]
	VLD1    (R14), [V18.S4, V19.S4]
	EACH4(FMLA4, 16, 24, 0, 0)
	EACH4(FMLA4, 16, 25, 0, 4)
	EACH4(FMLA4, 16, 26, 0, 8)
	EACH4(FMLA4, 16, 27, 0, 12)
	SUBS    $1, R10
	BNE     term

finish:
	BUNDLED(0)
	BUNDLED(1)
	BUNDLED(2)
	BUNDLED(3)
	ADD $36, R5
	CMP R5, R6
	BNE bundle
	RET
