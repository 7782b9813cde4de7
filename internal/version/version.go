// Package version tells which release of Rally is linked into this binary.
package version

import "runtime/debug"

const module = "github.com/rally/rally"

// String is the version of the Rally module, or "devel" if the build did not record one.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	for _, linked := range append(info.Deps, &info.Main) {
		if linked.Path == module && linked.Replace == nil && linked.Version != "" && linked.Version != "(devel)" {
			return linked.Version
		}
	}
	return "devel"
}
