// Package filelimit says how many files each provider's service takes in one request.
// The engine makes room by these limits, and the providers hold a request to them.
package filelimit

// Limits bounds the files of one request. Sizes are before base64, and zero is no
// limit. Text documents count as text.
type Limits struct {
	Images, ImageBytes       int
	Documents, DocumentBytes int
	TotalBytes               int
}

// Of returns a provider's limits. One that Tarry does not supply has none.
func Of(provider string) Limits {
	switch provider {
	case "anthropic":
		// It measures in base64: 5 MiB for an image, and 32 MB for a request, of which some is left for text.
		return Limits{Images: 100, ImageBytes: 5 << 20 / 4 * 3, TotalBytes: 22 << 20}
	case "bedrock":
		return Limits{Images: 20, ImageBytes: 3_750_000, Documents: 5, DocumentBytes: 4_500_000, TotalBytes: 17 << 20}
	case "openai", "openai-compatible":
		// A request may be 50 MB in base64.
		return Limits{Images: 500, ImageBytes: 20 << 20, TotalBytes: 34 << 20}
	}
	return Limits{}
}

// Over reports whether n is past a limit.
func Over(n, limit int) bool { return limit > 0 && n > limit }
