package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tarry-run/tarry/engine/api"
	"github.com/tarry-run/tarry/engine/model"
)

func TestAFileIsReadForWhatItIs(t *testing.T) {
	const png, jpeg = "\x89PNG\r\n\x1a\n\x00", "\xff\xd8\xff\xe0"
	for _, c := range [][4]string{ // a label and bytes, and what they become
		{"text/csv; charset=ISO-8859-1", "caf\xe9", "text/csv", "café"},
		{`Text/Plain ; Charset="Shift_JIS"`, "\x93\xfa\x96\x7b", "text/plain", "日本"},
		{"text/csv", "\xff\xfea\x00\xe9\x00", "text/csv", "aé"},
		{"text/csv; charset=windows-1252", "\ufeffé", "text/csv", "é"},
		{"text/plain;", "GIF89a and %PDF- \ufffd", "text/plain", "GIF89a and %PDF- \ufffd"},
		{"text/plain", "%PDF-1.7", pdf, "%PDF-1.7"},
		{"text/plain", png, "image/png", png},
		{"text/plain; charset=latin1", jpeg + "\x00", "image/jpeg", jpeg + "\x00"},
		{pdf, jpeg, "image/jpeg", jpeg},
		{pdf, "<html>404</html>", "text/plain", "<html>404</html>"},
		{"application/octet-stream", "\r\n%PDF-1.4", pdf, "\r\n%PDF-1.4"},
	} {
		want := model.Part{Type: model.Document, MediaType: c[2], Data: []byte(c[3])}
		if strings.HasPrefix(c[2], "image/") {
			want.Type = model.Image
		}
		got, err := Attachments([]model.Part{{Type: model.Document, MediaType: c[0], Data: []byte(c[1])}})
		if diff := cmp.Diff([]model.Part{want}, got); diff != "" {
			t.Errorf("%s: %v\n%s", c[0], err, diff)
		}
	}
	for _, c := range [][3]string{
		{"text/csv", "caf\xe9", "not valid utf-8"},
		{"text/csv; charset=shift_jis", "\x93", "not valid shift_jis"},
		{"text/csv; charset=klingon", "a", `"klingon" is unknown`},
		{"text/csv; charset", "a", "malformed"},
		{"text/csv; charset=latin1", "PK\x03\x04\x00", "NUL bytes"},
		{"text/csv", "\ufeff", "empty"},
		{pdf, "\x00\x01\x02", "labelled application/pdf, but"},
		{"application/zip", "PK\x03\x04%PDF-", "is not one of"},
	} {
		_, err := Attachments([]model.Part{{Type: model.Document, MediaType: c[0], Data: []byte(c[1])}})
		if !IsKind(err, api.Invalid) || !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
}

func TestATurnWithFilesKeepsItsReleasedDigest(t *testing.T) {
	q, err := Turn(api.TurnRequest{Input: []byte(`[{"type":"document","media_type":"Text/CSV; charset=latin1","data":"Y2Fm6Q=="},` +
		`{"type":"image","media_type":"image/png","s3":"uploads/a/b"}]`)})
	if err != nil || q.Digest != "75642c61f898d6fc625a7ce9" {
		t.Errorf("got %s, %v", q.Digest, err)
	}
}
