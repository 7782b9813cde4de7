package crash

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"strconv"
	"strings"
)

const (
	// maxFrames are read of the goroutine that died. Go prints a deep stack's first 50 at once, and
	// the rest only after it has walked them all.
	maxFrames = 24
	// maxLine and maxPreamble bound what is kept of a panic's message, which the game wrote.
	maxLine     = 300
	maxPreamble = 40
	// hugeAllocation is a request that fails by its own size, whatever else fills the memory.
	hugeAllocation = 1 << 30
)

// Report is what a process said as it died.
type Report struct {
	// Labels are the pprof labels of the goroutine that died.
	Labels map[string]string
	// Cause is a few words, such as "stack overflow".
	Cause string
	// Stack has the innermost frames of that goroutine.
	Stack string
	// Culpable is false if the goroutine only happened to be running: when a signal came from
	// outside, or the memory ran out.
	Culpable bool
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	// A panic's message cannot pass for this line, since Go indents its further lines.
	goroutineLine = regexp.MustCompile(`^goroutine [1-9]\d* .*\]:$`)
	labelPair     = regexp.MustCompile(`(` + quoted + `): (` + quoted + `)`)
	overflow      = regexp.MustCompile(`(?m)^runtime\.throw\(.*\n.*\nruntime\.newstack\(`)
	allocator     = regexp.MustCompile(`(?m)^runtime\.(mallocgc|stackalloc|persistentalloc|\(\*mheap\))`)
	allocation    = regexp.MustCompile(`(?m)^runtime\.mallocgc\((0x[0-9a-f]+)`)
	sentByKill    = regexp.MustCompile(`(?m)^PC=\S+ m=\d+ sigcode=0\b`)
)

// read takes Go's crash output as far as the frames of the goroutine that died, which comes first.
// It reports false if the output ends before that.
func read(output io.Reader) (Report, bool) {
	lines := bufio.NewReaderSize(output, 1024)
	var preamble []string
	for {
		line, ok := readLine(lines)
		switch {
		case !ok:
			return Report{}, false
		case goroutineLine.MatchString(line):
			report := Report{Labels: labelsOf(line), Stack: readFrames(lines)}
			report.Cause, report.Culpable = diagnose(strings.Join(preamble, "\n"), report.Stack)
			return report, true
		case len(preamble) < maxPreamble:
			preamble = append(preamble, clip(line))
		}
	}
}

// readLine leaves out what does not fit the buffer.
func readLine(lines *bufio.Reader) (string, bool) {
	start, more, err := lines.ReadLine()
	line := string(start)
	for more && err == nil {
		_, more, err = lines.ReadLine()
	}
	return line, err == nil
}

func readFrames(lines *bufio.Reader) string {
	var frames []string
	for len(frames) < 2*maxFrames {
		line, _ := readLine(lines)
		if line == "" {
			break
		}
		frames = append(frames, clip(line))
	}
	return strings.Join(frames, "\n")
}

func clip(line string) string { return strings.ToValidUTF8(line[:min(len(line), maxLine)], "?") }

func labelsOf(line string) map[string]string {
	labels := map[string]string{}
	for _, pair := range labelPair.FindAllStringSubmatch(line, -1) {
		key, _ := strconv.Unquote(pair[1])
		labels[key], _ = strconv.Unquote(pair[2])
	}
	return labels
}

// diagnose goes by the frames, since the runtime prints its own "fatal error" to standard error only.
func diagnose(preamble, stack string) (cause string, culpable bool) {
	first, _, _ := strings.Cut(preamble, "\n")
	switch {
	case sentByKill.MatchString(preamble):
		return first, false
	case first != "":
		return first, true
	case overflow.MatchString(preamble):
		return "stack overflow", true
	case allocator.MatchString(preamble + "\n" + stack):
		return "out of memory", largestAllocation(stack) >= hugeAllocation
	}
	innermost, _, _ := strings.Cut(stack, "\n")
	return "fatal error in " + cmp.Or(innermost[:max(strings.LastIndexByte(innermost, '('), 0)], "the runtime"), true
}

func largestAllocation(stack string) (size uint64) {
	for _, call := range allocation.FindAllStringSubmatch(stack, -1) {
		asked, _ := strconv.ParseUint(call[1], 0, 64)
		size = max(size, asked)
	}
	return size
}
