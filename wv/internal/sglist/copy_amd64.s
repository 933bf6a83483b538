//go:build !race

#include "go_asm.h"
#include "textflag.h"

#define SGE_SIZE 16
// How far ahead a copy fetches its source.
#define AHEAD 512

// BLOCK moves the 128 bytes at index AX, where the destination is aligned.
#define BLOCK(STORE) \
	VMOVDQU (SI)(AX*1), Y0   \
	VMOVDQU 32(SI)(AX*1), Y1 \
	VMOVDQU 64(SI)(AX*1), Y2 \
	VMOVDQU 96(SI)(AX*1), Y3 \
	STORE   Y0, (DI)(AX*1)   \
	STORE   Y1, 32(DI)(AX*1) \
	STORE   Y2, 64(DI)(AX*1) \
	STORE   Y3, 96(DI)(AX*1) \
	SUBQ    $-128, AX

// FETCH asks for the block that is AHEAD, but for nothing beyond the last one, at
// index DX, since the other processor may be writing there.
#define FETCH \
	LEAQ       AHEAD(AX), BX \
	CMPQ       BX, DX        \
	CMOVQGT    DX, BX        \
	PREFETCHT0 (SI)(BX*1)    \
	PREFETCHT0 64(SI)(BX*1)

// ENDS moves the first and the last SIZE of CX bytes, which may overlap.
#define ENDS(MOVE, SIZE, FIRST, LAST) \
	MOVE (SI), FIRST           \
	MOVE -SIZE(SI)(CX*1), LAST \
	MOVE FIRST, (DI)           \
	MOVE LAST, -SIZE(DI)(CX*1)

// WALK copies between the R10 bytes at FLAT and the SGEs at R8, from offset R9 on,
// in mode R11. PIECE and FLAT are SI and DI, in either order. Of each piece it moves
// the first CX bytes, and then the last one.
#define WALK(PIECE, FLAT) \
	TESTQ   R10, R10            \
	JZ      return              \
sge:                            \
	MOVQ    (R8), PIECE         \
	MOVL    8(R8), CX           \
	ADDQ    $SGE_SIZE, R8       \
	ADDQ    R9, PIECE           \
	SUBQ    R9, CX              \
	JLE     skip                \
	CMPQ    CX, R10             \
	CMOVQGT R10, CX             \
	SUBQ    CX, R10             \
	DECQ    CX                  \
	CMPQ    CX, $16             \
	JAE     from16              \
	CMPQ    CX, $8              \
	JAE     from8               \
	CMPQ    CX, $4              \
	JB      below4              \
	ENDS(MOVL, 4, AX, BX)       \
last:                           \
	MOVBLZX (SI)(CX*1), AX      \
	MOVB    AX, (DI)(CX*1)      \
	TESTQ   R10, R10            \
	JNZ     more                \
return:                         \
	RET                         \
more:                           \
	LEAQ    1(FLAT)(CX*1), FLAT \
	XORL    CX, CX              \
skip:                           \
	MOVQ    CX, R9              \
	NEGQ    R9                  \
	JMP     sge                 \
below4:                         \
	CMPQ    CX, $1              \
	JB      last                \
	MOVBLZX (SI), AX            \
	MOVB    AX, (DI)            \
	JE      last                \
	MOVWLZX -2(SI)(CX*1), AX    \
	MOVW    AX, -2(DI)(CX*1)    \
	JMP     last                \
from8:                          \
	ENDS(MOVQ, 8, AX, BX)       \
	JMP     last                \
from16:                         \
	CMPQ    CX, $32             \
	JAE     from32              \
	ENDS(VMOVDQU, 16, X0, X1)   \
	JMP     last                \
from32:                         \
	CMPQ    CX, $64             \
	JA      above64             \
	ENDS(VMOVDQU, 32, Y0, Y1)   \
	VZEROUPPER                  \
	JMP     last                \
above64:                        \
	VMOVDQU (SI), Y0            \
	VMOVDQU 32(SI), Y1          \
	VMOVDQU Y0, (DI)            \
	VMOVDQU Y1, 32(DI)          \
	CMPQ    CX, $128            \
	JBE     last64              \
	MOVQ    DI, AX              \
	ORQ     $-64, AX            \
	NEGQ    AX                  \
	LEAQ    -128(CX), DX        \
	CMPQ    AX, DX              \
	JGE     last128             \
	CMPB    R11, $const_Prefetch \
	JE      prefetching         \
	JA      uncached            \
local:                          \
	BLOCK(VMOVDQA)              \
	CMPQ    AX, DX              \
	JL      local               \
last128:                        \
	VMOVDQU -128(SI)(CX*1), Y0  \
	VMOVDQU -96(SI)(CX*1), Y1   \
	VMOVDQU Y0, -128(DI)(CX*1)  \
	VMOVDQU Y1, -96(DI)(CX*1)   \
last64:                         \
	VMOVDQU -64(SI)(CX*1), Y0   \
	VMOVDQU -32(SI)(CX*1), Y1   \
	VMOVDQU Y0, -64(DI)(CX*1)   \
	VMOVDQU Y1, -32(DI)(CX*1)   \
	VZEROUPPER                  \
	JMP     last                \
prefetching:                    \
	FETCH                       \
	BLOCK(VMOVDQA)              \
	CMPQ    AX, DX              \
	JL      prefetching         \
	JMP     last128             \
uncached:                       \
	FETCH                       \
	BLOCK(VMOVNTDQ)             \
	CMPQ    AX, DX              \
	JL      uncached            \
	SFENCE                      \
	JMP     last128

// func gather(dst *byte, size int, list *wv.SGE, offset int, mode Mode)
TEXT ·gather(SB), NOSPLIT, $0-33
	CMPB    ·hasAVX2(SB), $0
	JE      portable
	MOVQ    dst+0(FP), DI
	MOVQ    size+8(FP), R10
	MOVQ    list+16(FP), R8
	MOVQ    offset+24(FP), R9
	MOVBLZX mode+32(FP), R11
	WALK(SI, DI)

portable:
	JMP ·gatherInGo(SB)

// func scatter(src *byte, size int, list *wv.SGE, offset int, mode Mode)
TEXT ·scatter(SB), NOSPLIT, $0-33
	CMPB    ·hasAVX2(SB), $0
	JE      portable
	MOVQ    src+0(FP), SI
	MOVQ    size+8(FP), R10
	MOVQ    list+16(FP), R8
	MOVQ    offset+24(FP), R9
	MOVBLZX mode+32(FP), R11
	WALK(DI, SI)

portable:
	JMP ·scatterInGo(SB)
