import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script" },
    // tsc knows the browser's names and checks every use of them.
    rules: { "no-undef": "off", eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-eval": "error" },
  },
];
