//go:build !race

#include "go_asm.h"
#include "textflag.h"

#define SGE_SIZE 16
// From this size on, where the two sides outgrow the first cache, a string instruction is
// faster: by a quarter for Writes of 64 KiB. It too is used only from MinUnfetched on.
#define STRING_SIZE (24<<10)

// BLOCK moves the 128 bytes at index AX.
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

// ENDS moves the first and the last SIZE of CX bytes, which may overlap.
#define ENDS(MOVE, SIZE, FIRST, LAST) \
	MOVE (SI), FIRST           \
	MOVE -SIZE(SI)(CX*1), LAST \
	MOVE FIRST, (DI)           \
	MOVE LAST, -SIZE(DI)(CX*1)

// WALK copies R10 bytes from SI to DI. It takes PIECE, which is one of those two, from
// the SGEs at R8.
//
// A piece of CX bytes that is not aligned at both ends is "ragged": it moves in units of
// 1 or 4 bytes up to the first word, and after the last, of which R9 then keeps the count.
// Of a run of words, the last moves last and only once. Every wider move starts a
// multiple of 8 bytes into the run, so none splits a word. A string instruction to lines that
// are CachedElsewhere takes the last word too, since a second store there costs a cache miss.
#define WALK(PIECE, MODE) \
	TESTQ   R10, R10                        \
	JZ      return                          \
sge:                                        \
	MOVQ    (R8), PIECE                     \
	MOVL    8(R8), CX                       \
	CMPQ    CX, R10                         \
	CMOVQGT R10, CX                         \
	SUBQ    CX, R10                         \
	XORL    R9, R9                          \
	MOVL    SI, AX                          \
	ORL     DI, AX                          \
	ORL     CX, AX                          \
	TESTB   $7, AX                          \
	JNZ     ragged                          \
words:                                      \
	SUBQ    $8, CX                          \
	JNZ     wide                            \
last:                                       \
	MOVQ    (SI)(CX*1), AX                  \
	MOVQ    AX, (DI)(CX*1)                  \
moved:                                      \
	ADDQ    R9, R10                         \
	JNZ     more                            \
return:                                     \
	RET                                     \
more:                                       \
	SUBQ    R9, R10                         \
	LEAQ    8(SI)(CX*1), SI                 \
	LEAQ    8(DI)(CX*1), DI                 \
	MOVQ    R9, CX                          \
	XORL    R9, R9                          \
ragged:                                     \
	TESTQ   CX, CX                          \
	JZ      next                            \
	MOVL    DI, AX                          \
	TESTB   $const_SharedSource, MODE       \
	CMOVLNE SI, AX                          \
unit:                                       \
	TESTB   $3, AX                          \
	JNZ     byte                            \
	CMPQ    CX, $4                          \
	JB      byte                            \
	TESTB   $4, AX                          \
	JNZ     half                            \
	CMPQ    CX, $8                          \
	JB      half                            \
	MOVL    CX, R9                          \
	ANDL    $7, R9                          \
	SUBQ    R9, CX                          \
	JMP     words                           \
half:                                       \
	MOVL    (SI), BX                        \
	MOVL    BX, (DI)                        \
	MOVL    $4, BX                          \
	JMP     step                            \
byte:                                       \
	MOVBLZX (SI), BX                        \
	MOVB    BX, (DI)                        \
	MOVL    $1, BX                          \
step:                                       \
	ADDQ    BX, SI                          \
	ADDQ    BX, DI                          \
	ADDL    BX, AX                          \
	SUBQ    BX, CX                          \
	JNZ     unit                            \
	TESTQ   R10, R10                        \
	JZ      return                          \
next:                                       \
	ADDQ    $SGE_SIZE, R8                   \
	JMP     sge                             \
narrow:                                     \
	XORL    DX, DX                          \
word:                                       \
	MOVQ    (SI)(DX*1), AX                  \
	MOVQ    AX, (DI)(DX*1)                  \
	ADDQ    $8, DX                          \
	CMPQ    DX, CX                          \
	JB      word                            \
	JMP     last                            \
wide:                                       \
	JL      next                            \
	CMPB    ·hasAVX2(SB), $0                \
	JE      narrow                          \
	CMPQ    CX, $64                         \
	JA      above64                         \
	CMPQ    CX, $16                         \
	JA      above16                         \
	ENDS(MOVQ, 8, AX, BX)                   \
	JMP     last                            \
above16:                                    \
	CMPQ    CX, $32                         \
	JA      above32                         \
	ENDS(VMOVDQU, 16, X0, X1)               \
	JMP     last                            \
above32:                                    \
	ENDS(VMOVDQU, 32, Y0, Y1)               \
	VZEROUPPER                              \
	JMP     last                            \
above64:                                    \
	VMOVDQU (SI), Y0                        \
	VMOVDQU 32(SI), Y1                      \
	VMOVDQU Y0, (DI)                        \
	VMOVDQU Y1, 32(DI)                      \
	CMPQ    CX, $128                        \
	JBE     last64                          \
	CMPQ    CX, $256                        \
	JA      above256                        \
	VMOVDQU 64(SI), Y0                      \
	VMOVDQU 96(SI), Y1                      \
	VMOVDQU Y0, 64(DI)                      \
	VMOVDQU Y1, 96(DI)                      \
	JMP     last128                         \
above256:                                   \
	MOVQ    DI, AX                          \
	ORQ     $-64, AX                        \
	NEGQ    AX                              \
	ANDL    $-8, AX                         \
	LEAQ    -128(CX), DX                    \
	TESTB   $const_Uncached, MODE           \
	JNZ     uncached                        \
	CMPQ    CX, ·MinUnfetched(SB)           \
	JB      local                           \
	TESTB   $const_CachedElsewhere, MODE    \
	JNZ     string                          \
	CMPQ    CX, $STRING_SIZE                \
	JAE     string                          \
local:                                      \
	BLOCK(VMOVDQU)                          \
	CMPQ    AX, DX                          \
	JL      local                           \
last128:                                    \
	VMOVDQU -128(SI)(CX*1), Y0              \
	VMOVDQU -96(SI)(CX*1), Y1               \
	VMOVDQU Y0, -128(DI)(CX*1)              \
	VMOVDQU Y1, -96(DI)(CX*1)               \
last64:                                     \
	VMOVDQU -64(SI)(CX*1), Y0               \
	VMOVDQU -32(SI)(CX*1), Y1               \
	VMOVDQU Y0, -64(DI)(CX*1)               \
	VMOVDQU Y1, -32(DI)(CX*1)               \
	VZEROUPPER                              \
	JMP     last                            \
string:                                     \
	MOVL    SI, BX                          \
	ORL     DI, BX                          \
	TESTB   $7, BX                          \
	JNZ     local                           \
	TESTB   $const_CachedElsewhere, MODE    \
	JZ      ordered                         \
	SHRQ    $3, CX                          \
	INCQ    CX                              \
	REP                                     \
	MOVSQ                                   \
	SUBQ    $8, SI                          \
	SUBQ    $8, DI                          \
	VZEROUPPER                              \
	JMP     moved                           \
ordered:                                    \
	MOVQ    CX, DX                          \
	ANDQ    $-64, CX                        \
	MOVQ    CX, AX                          \
	SHRQ    $3, CX                          \
	REP                                     \
	MOVSQ                                   \
	SUBQ    AX, SI                          \
	SUBQ    AX, DI                          \
	MOVQ    DX, CX                          \
	JMP     last64                          \
uncached:                                   \
	TESTB   $7, DI                          \
	JNZ     local                           \
streaming:                                  \
	BLOCK(VMOVNTDQ)                         \
	CMPQ    AX, DX                          \
	JL      streaming                       \
	SFENCE                                  \
	JMP     last128

// func gather(dst *byte, size int, list *wv.SGE, mode Mode)
TEXT ·gather(SB), NOSPLIT, $0-25
	MOVQ dst+0(FP), DI
	MOVQ size+8(FP), R10
	MOVQ list+16(FP), R8
	WALK(SI, mode+24(FP))

// func scatter(src *byte, size int, list *wv.SGE, mode Mode)
TEXT ·scatter(SB), NOSPLIT, $0-25
	MOVQ src+0(FP), SI
	MOVQ size+8(FP), R10
	MOVQ list+16(FP), R8
	WALK(DI, mode+24(FP))
