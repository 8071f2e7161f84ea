// Go's select over two channels: two goroutines each send 1 to N/2, and a third adds them up.
// It prints the seconds that took, and the sum.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

func main() {
	items, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err != nil {
		panic(err)
	}
	first, second := make(chan uint64, 1000), make(chan uint64, 1000)
	start := time.Now()
	for _, channel := range []chan uint64{first, second} {
		go func() {
			for number := range items / 2 {
				channel <- number + 1
			}
		}()
	}
	sum := uint64(0)
	for range items {
		select {
		case item := <-first:
			sum += item
		case item := <-second:
			sum += item
		}
	}
	fmt.Println(time.Since(start).Seconds(), sum)
}
