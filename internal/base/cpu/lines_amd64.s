#include "textflag.h"

// func WillWrite(first *byte, size uint64)
TEXT ·WillWrite(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ size+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $64, AX
	SUBQ $64, CX
	JG   line
	RET

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func WillRead(first *byte, size uint64)
TEXT ·WillRead(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ size+8(FP), CX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	SUBQ       $64, CX
	JG         line
	RET
