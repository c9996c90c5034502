const js = require("@eslint/js");

module.exports = [
  js.configs.recommended,
  // tsc reports undefined names, and knows which globals an isolate has.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
  { files: ["internal/js/isolate/wrapper/*.js"], languageOptions: { sourceType: "script" } },
];
