// The user's side of generated CoreSight traces; see arm64_kernel.s.
	.text
	.globl _start
	.type _start, %function
_start:
	bl	touch
	bl	cold_code
	svc	0
	nop
	brk	0
	.size _start, . - _start

	.irp name, touch, cold_code
	.type \name, %function
\name:
	nop
	str	xzr, [x2]
	ret
	.size \name, . - \name
	.endr
