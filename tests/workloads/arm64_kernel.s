// Stands in for a kernel in generated CoreSight traces. It is never run: tests/cli/etm_traces.py
// follows its branches, and takes exceptions where a test says. x0 holds the number of the latest.
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.endm
	.macro end name
	.size \name, . - \name
	.endm

	.text
	.globl _text, _stext, _etext
_text:
_stext:
	nop

function abort_vector
	nop
	bl	do_mem_abort
	eret
end abort_vector

function irq_vector
	bl	handle_irq
	eret
end irq_vector

function syscall_vector
	bl	copy_to_user
	eret
end syscall_vector

function do_mem_abort
	adr	x1, do_page_fault
	blr	x1
	ret
end do_mem_abort

function do_page_fault
	bl	find_vma
	bl	handle_mm_fault
	bl	up_read
	ret
end do_page_fault

// An instruction abort, 0x0b, is odd. Both ways out are tail calls.
function handle_mm_fault
	tbnz	x0, 0, 1f
	b	do_anonymous_page
1:	b	filemap_fault
end handle_mm_fault

function do_anonymous_page
	bl	alloc_page
	bl	clear_page
	ret
end do_anonymous_page

function filemap_fault
	bl	schedule
	ret
end filemap_fault

function schedule
	isb
	nop
	ret
end schedule

	.irp name, find_vma, up_read, alloc_page, clear_page, handle_irq, copy_to_user
function \name
	nop
	str	xzr, [x2]
	ret
end \name
	.endr
_etext:
	nop
