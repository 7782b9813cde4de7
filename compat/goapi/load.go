package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

// wiring names the packages that only the root can use, although they are outside internal/.
var wiring = []string{"actors", "cluster"}

// loadPublic returns the packages that a module's users can import, by path.
func loadPublic(folder string) (map[string]*types.Package, error) {
	all, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedModule | packages.NeedExportFile}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(all) > 0 {
		return nil, errors.New(folder + " does not compile")
	}
	public := map[string]*types.Package{}
	for _, listed := range all {
		if isPrivate(listed) {
			continue
		}
		// apidiff tells types apart by their package's path. A user cannot name a private package, so
		// here each one takes the path of the public package that exposes it, wherever it has moved.
		imports := map[string]*types.Package{}
		for _, other := range all {
			if isPrivate(other) {
				imports[other.PkgPath] = types.NewPackage(listed.PkgPath, other.Name)
			}
		}
		pkg, err := readTypes(listed, imports)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", listed.PkgPath, err)
		}
		if slices.ContainsFunc(pkg.Scope().Names(), token.IsExported) {
			public[listed.PkgPath] = pkg
		}
	}
	if len(public) == 0 {
		return nil, errors.New(folder + " has no public package")
	}
	return public, nil
}

func isPrivate(listed *packages.Package) bool {
	folders := strings.Split(strings.TrimPrefix(listed.PkgPath, listed.Module.Path+"/"), "/")
	onlyTests := listed.ExportFile == ""
	return listed.Name == "main" || onlyTests || slices.Contains(folders, "internal") || slices.Contains(wiring, folders[0])
}

func readTypes(listed *packages.Package, imports map[string]*types.Package) (*types.Package, error) {
	file, err := os.Open(listed.ExportFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := gcexportdata.NewReader(file) //nolint:staticcheck // Before Go 1.28, export data comes inside an archive.
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(data, token.NewFileSet(), imports, listed.PkgPath)
}
