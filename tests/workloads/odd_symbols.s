# Symbols that assembly has and compiled code lacks, in steps of 16 bytes from _start.
	.text
	.globl _start, outer, __public_alias, public, last_label
	.weak weak_alias
	.type outer, %function
	.type inner, %function
	.type public, %function
	.type __public_alias, %function
	.type weak_alias, %function
	.type a, %function
	.type before_gap, %function
	.type sizeless, %function
_start:
	.fill 16
outer:
	.fill 16
inner:
	.fill 16
	.size inner, 16
label_inside:
	.fill 16
	.size outer, 48
a:
weak_alias:
__public_alias:
public:
	.fill 16
	.size a, 16
	.size weak_alias, 16
	.size __public_alias, 16
	.size public, 16
before_gap:
	.fill 32
	.size before_gap, 16
sizeless:
	.fill 16
last_label:
	.fill 16

	.section .other, "ax"
	.fill 16
