// Command goapi fails if a program written against the public Go packages of one source tree may
// not compile against those of another.
//
//	goapi RELEASED_FOLDER CURRENT_FOLDER
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "goapi:", err)
		os.Exit(1)
	}
}

func run(folders []string) error {
	if len(folders) != 2 {
		return errors.New("want the folders of the released and the current source")
	}
	released, err := loadPublic(folders[0])
	if err != nil {
		return err
	}
	current, err := loadPublic(folders[1])
	if err != nil {
		return err
	}
	if breaks := compare(released, current); len(breaks) > 0 {
		return fmt.Errorf("these changes break the released Go packages:\n%s", strings.Join(breaks, "\n"))
	}
	fmt.Printf("The %d released Go packages are compatible.\n", len(released))
	return nil
}
