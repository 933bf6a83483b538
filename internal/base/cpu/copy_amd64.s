#include "textflag.h"

// How far ahead a copy fetches its source.
#define AHEAD 512

// COPY moves CX bytes, whole lines, from SI to DI. It fetches nothing beyond the
// end, where the other processor may be writing.
#define COPY(STORE) \
	XORQ       AX, AX     \
start:                    \
	PREFETCHT0 (SI)(AX*1) \
	ADDQ       $64, AX    \
	CMPQ       AX, CX     \
	JAE        line       \
	CMPQ       AX, $AHEAD \
	JB         start      \
line:                     \
	CMPQ       CX, $AHEAD \
	JBE        move       \
	PREFETCHT0 AHEAD(SI)  \
move:                     \
	VMOVDQU    (SI), Y0   \
	VMOVDQU    32(SI), Y1 \
	STORE      Y0, (DI)   \
	STORE      Y1, 32(DI) \
	ADDQ       $64, SI    \
	ADDQ       $64, DI    \
	SUBQ       $64, CX    \
	JNZ        line       \
	VZEROUPPER

// func putLines(dst, src *byte, size int)
TEXT ·putLines(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ size+16(FP), CX
	COPY(VMOVNTDQ)
	SFENCE
	RET

// func getLines(dst, src *byte, size int)
TEXT ·getLines(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ size+16(FP), CX
	COPY(VMOVDQU)
	RET

// func willRead(first unsafe.Pointer, count int)
TEXT ·willRead(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ count+8(FP), CX

line:
	PREFETCHT1 (AX)
	ADDQ       $64, AX
	DECQ       CX
	JNZ        line
	RET

// func willWrite(line unsafe.Pointer)
TEXT ·willWrite(SB), NOSPLIT, $0-8
	MOVQ line+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	RET

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET
