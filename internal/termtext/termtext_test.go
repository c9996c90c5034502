package termtext

import "testing"

func TestTextCannotDriveTheTerminal(t *testing.T) {
	for _, c := range []struct{ name, got, want string }{
		{"Block", Block("é\x1b[2J\r\u202e\n\tb"), "é[2J\n\tb"},
		{"Line", Line(" a\x07\n  approve b "), "a approve b"},
		{"JSON", JSON([]byte("\"é\u202e\u009b\U000e0041\"")), `"é\u202e\u009b\udb40\udc41"`},
	} {
		if c.got != c.want {
			t.Errorf("%s gave %q, want %q", c.name, c.got, c.want)
		}
	}
}
