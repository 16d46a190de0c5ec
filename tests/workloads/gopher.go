// Takes 1,000 page faults in main.(*pages).touch.
package main

import "syscall"

type pages struct{ bytes []byte }

//go:noinline
func (p *pages) touch() {
	for i := 0; i < 1000; i++ {
		p.bytes[0] = 1
		syscall.Madvise(p.bytes, syscall.MADV_DONTNEED)
	}
}

func main() {
	bytes, _ := syscall.Mmap(-1, 0, 1, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	(&pages{bytes}).touch()
}
