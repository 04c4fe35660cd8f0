// tests/lint passes this file to eslint, so the patterns start at the root of the repository.
import js from '@eslint/js';
import globals from 'globals';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML']
  .map((property) => ({ property, message: 'Text from traces must stay text: use h().' }));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'no-restricted-properties': ['error', ...markup],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { files: ['tests/web/**'], languageOptions: { globals: globals.node } },
];
