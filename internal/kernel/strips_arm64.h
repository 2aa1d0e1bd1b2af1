// ARGUMENTS loads those that all strip kernels have. R6 is the end of the rows, and registers 30 and 31 are the bounds.
#define ARGUMENTS(floor, ceiling) \
	MOVD y_base+0(FP), R0; MOVD base_base+24(FP), R1; MOVD x_base+48(FP), R2; MOVD w_base+72(FP), R3; \
	MOVD offsets_base+96(FP), R4; MOVD rows_base+120(FP), R5; MOVD rows_len+128(FP), R6; ADD R6<<2, R5, R6; \
	MOVWU floor, R9; VDUP R9, V30.S4; MOVWU ceiling, R9; VDUP R9, V31.S4

// FINISH adds any base to the four registers from a, and stores them within their bounds. Its two halves lie at the
// offsets in bytes in R11 and R12.
#define FINISH(a) \
	CBZ R1, 9(PC); ADD R11, R1, R13; VLD1 (R13), [V24.S4, V25.S4]; ADD R12, R1, R13; VLD1 (R13), [V26.S4, V27.S4]; \
	EACH4(FADD4, a, 24, 1, a); EACH4(FMAX4, a, 30, 0, a); EACH4(FMIN4, a, 31, 0, 24); \
	ADD R11, R0, R13; VST1 [V24.S4, V25.S4], (R13); ADD R12, R0, R13; VST1 [V26.S4, V27.S4], (R13)

// SIXTEEN finishes four registers whose floats lie side by side, from the offset in R11, and moves that past them.
#define SIXTEEN(a) ADD $32, R11, R12; FINISH(a); ADD $64, R11

// TARGET sets R11 to the offset in bytes of a bundle's row.
#define TARGET(row) MOVWU (4+4*row)(R5), R11; LSL $2, R11
