// A call's arguments reduced to words: equal words mean the same problem, spelt the same way.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "executor/python.hpp"

namespace linwise {

class Signature {
 public:
  using Word = std::uint64_t;
  static constexpr int kMaxArrays = 8;

  // Fails on arguments whose meaning the words would not capture, such as lists and subclasses.
  bool read(PyObject* const* args, Py_ssize_t positional, PyObject* keywords) {
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    for (Py_ssize_t i = 0; i < positional + named; ++i) {
      if (i >= positional && !add_text(kKeyword, PyTuple_GET_ITEM(keywords, i - positional))) {
        return false;
      }
      if (!(PyTuple_CheckExact(args[i]) ? add_tuple(args[i]) : add_leaf(args[i]))) return false;
    }
    return true;
  }

  std::span<const Word> words() const { return {words_.data(), size_}; }
  std::size_t hash() const { return hash_ >> 32; }
  // The arrays among the arguments, in order of appearance.
  PyObject* array(int position) const { return arrays_[position]; }
  int array_count() const { return array_count_; }

 private:
  enum Tag : Word { kArray, kConstant, kInteger, kText, kKeyword, kTuple };
  static constexpr int kTagBits = 3;

  bool add(Word word) {
    if (size_ == words_.size()) return false;
    words_[size_++] = word;
    hash_ = (hash_ + word + (hash_ >> 32)) * 0x9e3779b97f4a7c15;
    return true;
  }

  bool add(Tag tag, Word value) { return add(value << kTagBits | tag); }

  bool add_leaf(PyObject* value) {
    if (PyArray_CheckExact(value)) return add_array(as_array(value));
    if (value == Py_True || value == Py_False || value == Py_None) {
      return add(kConstant, (value == Py_True) + 2 * (value == Py_None));
    }
    if (PyLong_CheckExact(value)) {
      int overflow;
      const long number = PyLong_AsLongAndOverflow(value, &overflow);
      return !overflow && add(kInteger, 0) && add(static_cast<Word>(number));
    }
    return add_text(kText, value);
  }

  bool add_tuple(PyObject* tuple) {
    bool fits = add(kTuple, PyTuple_GET_SIZE(tuple));
    for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(tuple); ++i) {
      fits = add_leaf(PyTuple_GET_ITEM(tuple, i));
    }
    return fits;
  }

  bool add_array(PyArrayObject* array) {
    if (array_count_ == kMaxArrays || !PyArray_ISNUMBER(array)) return false;
    arrays_[array_count_++] = reinterpret_cast<PyObject*>(array);
    constexpr int kLayout = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_ALIGNED;
    const Word description = Word(PyArray_FLAGS(array) & kLayout) << 24 |
                             Word(PyArray_ISNOTSWAPPED(array)) << 16 |
                             Word(PyArray_TYPE(array)) << 8 | Word(PyArray_NDIM(array));
    bool fits = add(kArray, description);
    for (int axis = 0; fits && axis < PyArray_NDIM(array); ++axis) {
      fits = add(PyArray_DIM(array, axis));
    }
    return fits;
  }

  bool add_text(Tag tag, PyObject* text) {
    if (!PyUnicode_CheckExact(text) || !PyUnicode_IS_ASCII(text)) return false;
    const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    const Py_UCS1* letters = PyUnicode_1BYTE_DATA(text);
    bool fits = add(tag, length);
    for (Py_ssize_t start = 0; fits && start < length; start += 8) {
      Word word = 0;
      for (Py_ssize_t i = start; i < length && i < start + 8; ++i) word = word << 8 | letters[i];
      fits = add(word);
    }
    return fits;
  }

  std::array<Word, 64> words_;
  std::size_t size_ = 0;
  Word hash_ = 0;
  std::array<PyObject*, kMaxArrays> arrays_;
  int array_count_ = 0;
};

}  // namespace linwise
