// 200 faults in a store that is inlined twice. Tests find the lines by their comments.
package main

import "syscall"

func poke(at *byte) {
	*at = 1 /* store */
}

func pokePage(memory []byte, offset int) {
	poke(&memory[offset]) /* inner call */
}

//go:noinline
func fill(memory []byte, page int) {
	for offset := 0; offset < len(memory); offset += page {
		pokePage(memory, offset) /* outer call */
	}
}

//go:noinline
func clears(memory []byte) {
	for i := range memory { /* clears */
		memory[i] = 0
	}
}

func main() {
	page := syscall.Getpagesize()
	memory, problem := syscall.Mmap(-1, 0, 200*page, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if problem != nil {
		panic(problem)
	}
	syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE)
	fill(memory, page)
	// The compiler makes a call to the runtime of that loop.
	syscall.Madvise(memory, syscall.MADV_DONTNEED)
	clears(memory)
}
