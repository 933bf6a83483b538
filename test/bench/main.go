//go:build linux

// Bench measures the SDK beside its peers and the machine's physical floors, and
// prints Markdown tables. Run it from the module, on an otherwise idle machine:
//
//	go run ./test/bench [-run REGEXP] [-pairs N] [-cpus A,B] [-ucx PATH,...]
//	go run ./test/bench -run '^curve ' [-sizes N,...] [-drawn N] [-seed N] [-v] [-plot FILE.svg]
//
// The curve is the plain program (see its folder) beside UCX, at sizes from 1 B to
// 4 MiB. A row marked "tuned" relies on inline, silent or chained posts.
//
// Each measurement is two processes, pinned to one processor each. Ours and the
// peers' take turns, and a ratio is the median over the pairs, because figures
// that cross cores drift with where the hypervisor puts them.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
)

func main() {
	pairs := flag.Int("pairs", 7, "pairs of runs for each comparison")
	only := flag.String("run", "", "measure only the rows whose section and name match")
	cpus := flag.String("cpus", "0,1", "the processors of the server and the client")
	ucx := flag.String("ucx", "ucx_perftest", "the ucx_perftest programs; each row takes the best")
	guest := flag.Bool("guest", false, "also compare ibv with perftest in the emulated guest (needs root)")
	var sizes []int
	flag.Func("sizes", "the curve's `sizes` in bytes, separated by commas, instead of the powers of two and the drawn ones",
		func(list string) (err error) {
			sizes, err = parseSizes(list)
			return err
		})
	drawn := flag.Int("drawn", 8, "how many sizes to draw for the curve, besides the powers of two")
	seed := flag.Uint64("seed", 0, "the seed of the drawn sizes; zero means a new one")
	verbose := flag.Bool("v", false, "print each size of the curve to standard error as it finishes")
	plot := flag.String("plot", "", "write a plot of the curve to this SVG `file`")
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	pinned := strings.Split(*cpus, ",")
	if err != nil || len(pinned) != 2 || pinned[0] == pinned[1] || *pairs < 1 || *drawn < 0 || *drawn > maxDrawn || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	b := &bench{pairs: *pairs, pattern: pattern, cpus: [2]string(pinned), guest: *guest}
	b.curve = curveOptions{sizes: sizes, drawn: *drawn, seed: *seed, verbose: *verbose, plot: *plot}
	if err := b.run(strings.Split(*ucx, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	pairs   int
	pattern *regexp.Regexp
	cpus    [2]string
	guest   bool
	curve   curveOptions
	bin     string // where the programs are built
	ucx     []ucxBuild
}

func (b *bench) run(ucxPrograms []string) (err error) {
	if b.bin, err = os.MkdirTemp("", "ndbench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.bin)
	if _, err := output("go", "build", "-o", b.bin, module+"/samples/...", module+"/test/bench/..."); err != nil {
		return err
	}
	b.ucx = findUCX(ucxPrograms)
	if err := b.reportCurves(); err != nil {
		return err
	}
	for _, s := range b.sections() {
		if err := b.report(s); err != nil {
			return err
		}
	}
	return nil
}
